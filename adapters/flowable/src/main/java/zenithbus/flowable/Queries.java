package zenithbus.flowable;

import org.apache.ibatis.annotations.Delete;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.annotations.Param;
import org.apache.ibatis.annotations.Select;
import org.apache.ibatis.annotations.Update;

/**
 * The adapter's statements. They go through the engine's MyBatis session, which commits or rolls back only if it has
 * seen a write. {@code ${prefix}} is the engine's table prefix.
 */
interface Queries {
  /**
   * Moves the instance's clock past {@code count} events and to at least {@code leastMs}, and locks its row until the
   * commit. H2 would take a parameter in a sum with a literal to be a 32-bit integer.
   */
  @Update("""
      update ${prefix}ZENITH_INSTANCE
      set LAST_MS = case when LAST_MS + #{count} < #{leastMs} then #{leastMs} else LAST_MS + #{count} end
      where INSTANCE_ID = #{id}""")
  int advanceInstance(@Param("id") String id, @Param("leastMs") long leastMs, @Param("count") int count);

  @Insert("insert into ${prefix}ZENITH_INSTANCE (INSTANCE_ID, LAST_MS, PHASE) values (#{id}, #{lastMs}, #{phase})")
  void insertInstance(@Param("id") String id, @Param("lastMs") long lastMs, @Param("phase") Phase phase);

  @Select("select LAST_MS from ${prefix}ZENITH_INSTANCE where INSTANCE_ID = #{id}")
  long readLastMs(String id);

  @Select("select PHASE from ${prefix}ZENITH_INSTANCE where INSTANCE_ID = #{id}")
  Phase readPhase(String id);

  @Update("update ${prefix}ZENITH_INSTANCE set PHASE = #{phase} where INSTANCE_ID = #{id}")
  void setPhase(@Param("id") String id, @Param("phase") Phase phase);

  /** Of the form in the instance's last event. Null before its first. */
  @Select("select FORM_HASH from ${prefix}ZENITH_INSTANCE where INSTANCE_ID = #{id}")
  String readFormHash(String id);

  @Update("update ${prefix}ZENITH_INSTANCE set FORM_HASH = #{hash} where INSTANCE_ID = #{id}")
  void setFormHash(@Param("id") String id, @Param("hash") String hash);

  @Delete("delete from ${prefix}ZENITH_INSTANCE where INSTANCE_ID = #{id}")
  void deleteInstance(String id);

  @Insert("""
      insert into ${prefix}ZENITH_OUTBOX (EVENT_ID, INSTANCE_ID, OCCURRED_MS, BODY)
      values (#{id}, #{instanceId}, #{occurredMs}, #{body})""")
  void insertEvent(
      @Param("id") String id,
      @Param("instanceId") String instanceId,
      @Param("occurredMs") long occurredMs,
      @Param("body") byte[] body);

  @Select("select count(*) from ${prefix}ZENITH_OUTBOX")
  long countEvents();

  @Delete("delete from ${prefix}ZENITH_OUTBOX where EVENT_ID = #{id}")
  void deleteEvent(String id);

  @Update("update ${prefix}ZENITH_OUTBOX set REFUSAL = #{reason} where EVENT_ID = #{id}")
  void refuseEvent(@Param("id") String id, @Param("reason") String reason);

  @Update("update ${prefix}ZENITH_OUTBOX set REFUSAL = null where EVENT_ID = #{id} and REFUSAL is not null")
  int clearRefusal(String id);

  @Delete("delete from ${prefix}ZENITH_OUTBOX where EVENT_ID = #{id} and REFUSAL is not null")
  int deleteRefusedEvent(String id);

  @Select("select count(*) from ${prefix}ZENITH_LEASE")
  int countLeases();

  @Insert("insert into ${prefix}ZENITH_LEASE (ID, HOLDER, UNTIL_MS) values (1, 'nobody', 0)")
  void insertLease();

  @Update("""
      update ${prefix}ZENITH_LEASE set HOLDER = #{holder}, UNTIL_MS = #{untilMs}
      where HOLDER = #{holder} or UNTIL_MS <= #{nowMs}""")
  int takeLease(@Param("holder") String holder, @Param("nowMs") long nowMs, @Param("untilMs") long untilMs);

  @Update("update ${prefix}ZENITH_LEASE set UNTIL_MS = #{untilMs} where HOLDER = #{holder}")
  void endLeaseAt(@Param("holder") String holder, @Param("untilMs") long untilMs);

  @Select("select REPLY from ${prefix}ZENITH_OPERATION where KEY_HASH = #{keyHash}")
  String readReply(String keyHash);

  @Insert("insert into ${prefix}ZENITH_OPERATION (KEY_HASH, DONE_MS) values (#{keyHash}, #{nowMs})")
  void insertOperation(@Param("keyHash") String keyHash, @Param("nowMs") long nowMs);

  @Update("update ${prefix}ZENITH_OPERATION set REPLY = #{reply} where KEY_HASH = #{keyHash}")
  void setReply(@Param("keyHash") String keyHash, @Param("reply") String reply);

  @Update("${statement}")
  void define(@Param("statement") String statement);
}
