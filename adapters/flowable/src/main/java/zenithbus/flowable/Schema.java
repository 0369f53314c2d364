package zenithbus.flowable;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.flowable.common.engine.api.FlowableException;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.flowable.engine.ProcessEngineConfiguration;
import org.flowable.engine.impl.cfg.ProcessEngineConfigurationImpl;
import org.flowable.engine.impl.db.ProcessDbSchemaManager;

/** Creates the adapter's tables, if the engine may create its own. */
final class Schema {
  private record Table(String name, List<String> statements) {
    Table(String name, String... statements) {
      this(name, List.of(statements));
    }
  }

  private static final List<Table> TABLES = List.of(
      new Table(
          "ZENITH_OUTBOX",
          "create table {table} (EVENT_ID varchar(36) not null primary key, INSTANCE_ID varchar(64) not null,"
              + " OCCURRED_MS {long} not null, BODY {bytes} not null, REFUSAL varchar(2000))",
          "create index ZENITH_OUTBOX_ORDER on {table} (OCCURRED_MS)",
          "create index ZENITH_OUTBOX_INSTANCE on {table} (INSTANCE_ID)"),
      new Table(
          "ZENITH_INSTANCE",
          "create table {table} (INSTANCE_ID varchar(64) not null primary key, LAST_MS {long} not null,"
              + " PHASE varchar(16) not null, FORM_HASH varchar(64))"),
      new Table(
          "ZENITH_OPERATION",
          "create table {table} (KEY_HASH varchar(64) not null primary key, DONE_MS {long} not null,"
              + " REPLY varchar(500))"),
      new Table(
          "ZENITH_LEASE",
          "create table {table} (ID integer not null primary key, HOLDER varchar(36) not null,"
              + " UNTIL_MS {long} not null)"));

  private final ProcessEngineConfigurationImpl engine;
  private final Store store;

  Schema(ProcessEngineConfigurationImpl engine, Store store) {
    this.engine = engine;
    this.store = store;
  }

  void ensure() {
    List<Table> missing =
        store.transaction(context -> TABLES.stream().filter(table -> !exists(table)).toList());
    if (!missing.isEmpty() && !mayCreate()) {
      List<String> statements = missing.stream().flatMap(table -> statementsOf(table).stream()).toList();
      throw new FlowableException(
          "zenith-bus lacks tables, and databaseSchemaUpdate is off. Run:\n" + String.join(";\n", statements) + ";");
    }
    for (Table table : missing) {
      createUnless(context -> exists(table), queries -> statementsOf(table).forEach(queries::define));
    }
    createUnless(context -> Store.queries(context).countLeases() > 0, Queries::insertLease);
  }

  private boolean mayCreate() {
    String setting = engine.getDatabaseSchemaUpdate();
    return setting != null && !List.of(ProcessEngineConfiguration.DB_SCHEMA_UPDATE_FALSE, "ignore").contains(setting);
  }

  private void createUnless(Predicate<CommandContext> isThere, Consumer<Queries> create) {
    try {
      store.transaction(context -> {
        if (!isThere.test(context)) create.accept(Store.queries(context));
        return null;
      });
    } catch (RuntimeException error) {
      // Another node may have started at the same moment.
      if (!store.transaction(isThere::test)) throw error;
    }
  }

  /** The engine's own check knows each database's letter case, schema and prefix. It needs an open command. */
  private static boolean exists(Table table) {
    return new ProcessDbSchemaManager().isTablePresent(table.name());
  }

  private List<String> statementsOf(Table table) {
    String database = engine.getDatabaseType();
    String bytes = switch (database) {
      case "postgres", "cockroachdb" -> "bytea";
      case "mysql" -> "longblob";
      case "mssql" -> "varbinary(max)";
      case "db2" -> "blob(1G)";
      default -> "blob";
    };
    return table.statements().stream()
        .map(statement -> statement
            .replace("{table}", engine.getDatabaseTablePrefix() + table.name())
            .replace("{long}", database.equals("oracle") ? "number(19)" : "bigint")
            .replace("{bytes}", bytes))
        .toList();
  }
}
