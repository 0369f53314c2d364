package zenithbus.flowable;

import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.apache.ibatis.session.Configuration;
import org.flowable.common.engine.api.FlowableException;
import org.flowable.common.engine.impl.db.DbSqlSession;
import org.flowable.common.engine.impl.interceptor.Command;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.flowable.engine.impl.cfg.ProcessEngineConfigurationImpl;

/** The adapter's tables, reached through the engine's own connections and transactions. */
final class Store {
  private static final int MAX_REFUSED_LISTED = 100;

  record Event(String id, String instanceId, byte[] body) {}

  private final ProcessEngineConfigurationImpl engine;

  Store(ProcessEngineConfigurationImpl engine) {
    this.engine = engine;
  }

  static Queries queries(CommandContext context) {
    return context.getSession(DbSqlSession.class).getCustomMapper(Queries.class);
  }

  void open() {
    Configuration myBatis = engine.getSqlSessionFactory().getConfiguration();
    if (!myBatis.hasMapper(Queries.class)) myBatis.addMapper(Queries.class);
    new Schema(engine, this).ensure();
  }

  <T> T transaction(Command<T> work) {
    if (engine.getCommandExecutor() == null) throw new IllegalStateException("The engine has not been built yet.");
    return engine.getCommandExecutor().execute(work);
  }

  /**
   * The oldest events of the instances that have no refused one. There is no cursor: a sent row is deleted, so one
   * that commits late is found by the next read.
   */
  List<Event> readBatch(CommandContext context, int maxEvents, int maxBytes) {
    String sql = """
        select EVENT_ID, INSTANCE_ID, BODY from %1$sZENITH_OUTBOX E
        where not exists (
          select 1 from %1$sZENITH_OUTBOX R where R.INSTANCE_ID = E.INSTANCE_ID and R.REFUSAL is not null)
        order by OCCURRED_MS""";
    return select(context, sql, maxEvents, rows -> {
      List<Event> batch = new ArrayList<>();
      long bytes = 0;
      while (rows.next()) {
        Event event = new Event(rows.getString(1), rows.getString(2), rows.getBytes(3));
        bytes += event.body().length;
        if (bytes > maxBytes && !batch.isEmpty()) break;
        batch.add(event);
      }
      return batch;
    });
  }

  List<Backlog.RefusedEvent> readRefused(CommandContext context) {
    String sql = "select EVENT_ID, INSTANCE_ID, REFUSAL from %sZENITH_OUTBOX where REFUSAL is not null"
        + " order by OCCURRED_MS";
    return select(context, sql, MAX_REFUSED_LISTED, rows -> {
      List<Backlog.RefusedEvent> refused = new ArrayList<>();
      while (rows.next()) {
        refused.add(new Backlog.RefusedEvent(rows.getString(1), rows.getString(2), rows.getString(3)));
      }
      return refused;
    });
  }

  private interface Reader<T> {
    T read(ResultSet rows) throws SQLException;
  }

  /** Plain JDBC, because setMaxRows is the one limit that every database understands. */
  private <T> T select(CommandContext context, String sql, int maxRows, Reader<T> reader) {
    var connection = context.getSession(DbSqlSession.class).getSqlSession().getConnection();
    try (PreparedStatement statement = connection.prepareStatement(sql.formatted(engine.getDatabaseTablePrefix()))) {
      statement.setMaxRows(maxRows);
      try (ResultSet rows = statement.executeQuery()) {
        return reader.read(rows);
      }
    } catch (SQLException error) {
      throw new FlowableException("Could not read ZENITH_OUTBOX", error);
    }
  }
}
