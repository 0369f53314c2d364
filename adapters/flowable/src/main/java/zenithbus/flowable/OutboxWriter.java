package zenithbus.flowable;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.ibatis.exceptions.PersistenceException;
import org.flowable.common.engine.api.FlowableOptimisticLockingException;

/**
 * Writes one instance's events in the engine's transaction. The instance's row stays locked until the commit and gives
 * each event a later time than the last, so times follow commit order whatever the nodes' clocks say.
 */
final class OutboxWriter {
  private OutboxWriter() {}

  static void write(Queries queries, String instanceId, boolean hasJustStarted, List<Draft> drafts, long nowMs) {
    long leastMs = nowMs - 1 + drafts.size();
    if (hasJustStarted) {
      queries.insertInstance(instanceId, leastMs, Phase.NEW);
    } else if (queries.advanceInstance(instanceId, leastMs, drafts.size()) == 0) {
      adopt(queries, instanceId, leastMs);
    }
    long occurredMs = queries.readLastMs(instanceId) - drafts.size();
    Phase before = queries.readPhase(instanceId);

    Phase phase = before;
    boolean hasEnded = false;
    Draft last = null;
    for (Draft draft : drafts) {
      boolean isStart = hasJustStarted && draft == drafts.get(0);
      if (draft.ending() != null) {
        hasEnded = true;
      } else if (draft.type().equals("instance.returned")) {
        // In many models the initiator's task is also the first step, which is no return.
        if (phase != Phase.IN_REVIEW) continue;
        phase = Phase.RETURNED;
      } else if (draft.type().equals("instance.created") && !isStart) {
        if (phase == Phase.NEW) continue;
        phase = Phase.IN_REVIEW;
      } else if (draft.type().equals("task.created") && phase == Phase.NEW) {
        phase = Phase.IN_REVIEW;
      }
      insert(queries, instanceId, draft, hasEnded ? draft.ending().word() : phase.status(), ++occurredMs);
      last = draft;
    }
    if (hasEnded) {
      queries.deleteInstance(instanceId);
      return;
    }
    if (phase != before) queries.setPhase(instanceId, phase);
    if (last != null) queries.setFormHash(instanceId, last.formHash());
  }

  /** For an instance that was running before the adapter was installed. */
  private static void adopt(Queries queries, String instanceId, long lastMs) {
    try {
      queries.insertInstance(instanceId, lastMs, Phase.IN_REVIEW);
    } catch (PersistenceException error) {
      var conflict = new FlowableOptimisticLockingException("Could not add " + instanceId + " to ZENITH_INSTANCE");
      conflict.addSuppressed(error);
      throw conflict;
    }
  }

  private static void insert(Queries queries, String instanceId, Draft draft, String status, long occurredMs) {
    String eventId = UUID.randomUUID().toString();
    Map<String, Object> event =
        Json.object("eventId", eventId, "occurredAt", Instant.ofEpochMilli(occurredMs).toString());
    event.putAll(draft.event());
    Json.asObject(event.get("instance")).put("status", status);
    queries.insertEvent(eventId, instanceId, occurredMs, Json.write(event));
  }
}
