package zenithbus.testhost;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.flowable.common.engine.impl.persistence.StrongUuidGenerator;
import org.flowable.engine.ProcessEngine;
import org.flowable.engine.delegate.DelegateExecution;
import org.flowable.engine.impl.cfg.StandaloneProcessEngineConfiguration;
import zenithbus.flowable.Options;
import zenithbus.flowable.Outcome;
import zenithbus.flowable.ZenithBus;

/** An application with a real engine and the adapter. {@code /host} is its host port; tests drive it at /steps. */
public final class TestHost {
  private static final ObjectMapper JSON = new ObjectMapper().enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS);
  private static final Map<String, List<String>> GROUPS = Map.of(
      "finance", List.of("fay", "finn"),
      "everyone", IntStream.range(0, 600).mapToObj(number -> "user-" + number).toList());

  /** A side effect outside the engine's transaction, counted by instance. */
  public static final class Ledger {
    final Map<String, Integer> bookings = new ConcurrentHashMap<>();

    public void book(DelegateExecution execution) {
      if (Boolean.TRUE.equals(execution.getVariable("frozen"))) throw new IllegalStateException("The budget is frozen");
      bookings.merge(execution.getProcessInstanceId(), 1, Integer::sum);
    }
  }

  public static void main(String[] arguments) throws IOException {
    Map<String, String> env = System.getenv();
    Ledger ledger = new Ledger();
    var configuration = new StandaloneProcessEngineConfiguration();
    configuration.setJdbcUrl(env.get("JDBC_URL"));
    configuration.setJdbcDriver(env.get("JDBC_URL").startsWith("jdbc:h2") ? "org.h2.Driver" : "org.postgresql.Driver");
    configuration.setJdbcUsername("postgres");
    configuration.setDatabaseSchemaUpdate(env.getOrDefault("SCHEMA_UPDATE", "true"));
    configuration.setDisableIdmEngine(true);
    configuration.setDisableEventRegistry(true);
    configuration.setBeans(Map.of("ledger", ledger));
    if (env.containsKey("UUIDS")) configuration.setIdGenerator(new StrongUuidGenerator());
    ZenithBus bus = env.containsKey("BUS_URL") ? optionsOf(env).install(configuration) : null;

    ProcessEngine engine = configuration.buildProcessEngine();
    Runtime.getRuntime().addShutdownHook(new Thread(engine::close));
    deploy(engine, "purchase.bpmn", "acme");
    deploy(engine, "purchase.bpmn", "globex");
    deploy(engine, "others.bpmn", "");
    serve(Integer.parseInt(env.get("PORT")), bus, new Steps(engine, bus, ledger));
  }

  private static Options optionsOf(Map<String, String> env) {
    Options options = ZenithBus.at(env.get("BUS_URL"), env.get("API_KEY"))
        .hostSecret(env.get("HOST_SECRET"))
        .definitions(key -> !key.equals("chore"))
        .groupMembers((tenantId, groupId) -> GROUPS.get(groupId))
        .userNames((tenantId, userId) -> userId.equals("mia") ? "米娅" : null)
        .formFields((definitionKey, name) -> !name.equals("password"));
    if (env.containsKey("DEFAULT_TENANT")) options.defaultTenant(env.get("DEFAULT_TENANT"));
    if (env.containsKey("OWN_OUTCOMES")) {
      options
          .decisionVariables((task, outcome) -> Map.of("_vote", outcome == Outcome.APPROVED ? 1 : 0))
          .taskOutcome(task -> task.variables().getVariable("_vote").equals(1) ? Outcome.APPROVED : Outcome.REJECTED)
          .processOutcome(process -> "signed".equals(process.nodeKey()) ? Outcome.APPROVED : Outcome.REJECTED);
    }
    return options;
  }

  private static void deploy(ProcessEngine engine, String file, String tenantId) {
    engine.getRepositoryService().createDeployment()
        .name(file).tenantId(tenantId).addClasspathResource(file).enableDuplicateFiltering().deploy();
  }

  private static void serve(int port, ZenithBus bus, Steps steps) throws IOException {
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 0);
    server.setExecutor(Executors.newCachedThreadPool());
    server.createContext("/host", exchange -> {
      String signature = exchange.getRequestHeaders().getFirst(ZenithBus.SIGNATURE_HEADER);
      ZenithBus.Reply reply = bus.answer(signature, exchange.getRequestBody().readAllBytes());
      send(exchange, reply.status(), reply.body());
    });
    server.createContext("/steps", exchange -> {
      try {
        Object result = steps.run(JSON.readValue(exchange.getRequestBody(), Steps.Step.class));
        send(exchange, 200, JSON.writeValueAsBytes(Collections.singletonMap("data", result)));
      } catch (RuntimeException | IOException error) {
        send(exchange, 500, JSON.writeValueAsBytes(Map.of("message", error.toString())));
      }
    });
    server.start();
    System.out.println("The host is listening");
  }

  private static void send(HttpExchange exchange, int status, byte[] body) throws IOException {
    exchange.getResponseHeaders().set("Content-Type", "application/json");
    exchange.sendResponseHeaders(status, body.length);
    exchange.getResponseBody().write(body);
    exchange.close();
  }
}
