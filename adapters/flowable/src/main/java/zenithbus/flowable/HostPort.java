package zenithbus.flowable;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import org.flowable.common.engine.api.FlowableOptimisticLockingException;
import org.flowable.common.engine.impl.interceptor.Command;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Answers the bus's signed requests, and acts once for each operation key. A 4xx promises that nothing was done. */
final class HostPort {
  private static final Logger LOG = LoggerFactory.getLogger(HostPort.class);

  private final Options options;
  private final Store store;
  private final HostOperations operations;

  HostPort(Options options, Store store, HostOperations operations) {
    this.options = options;
    this.store = store;
    this.operations = operations;
  }

  ZenithBus.Reply answer(String signature, byte[] body) {
    try {
      if (options.hostSecret == null) throw new Refusal(501, "The host port is off, since hostSecret is not set.");
      byte[] bytes = Objects.requireNonNullElse(body, new byte[0]);
      Signature.check(signature, bytes, options.hostSecret);
      Map<String, Object> request = Json.readObject(bytes);
      if (request == null) throw new Refusal(400, "The body must be a JSON object.");
      return new ZenithBus.Reply(200, run(new Input(request, "")));
    } catch (Refusal refusal) {
      return failure(refusal.status, refusal.getMessage());
    } catch (FlowableOptimisticLockingException conflict) {
      return failure(409, "Someone else changed this approval at the same moment. Nothing was done; try again.");
    } catch (RuntimeException error) {
      LOG.error("A request from the bus failed, and its outcome is not known.", error);
      return failure(500, "The request failed. The host's log has the cause.");
    }
  }

  private byte[] run(Input request) {
    String operation = request.id("operation");
    String tenant = request.optionalId("tenantId");
    return switch (operation) {
      case "getInstance" ->
          Json.write(store.transaction(context -> operations.getInstance(context, tenant, request.object("input"))));
      case "actOnTask" -> once(request, context -> operations.actOnTask(context, tenant, request.object("input")));
      case "startWorkflow" -> once(request, context -> operations.startWorkflow(tenant, request.object("input")));
      case "updateField" -> once(request, context -> operations.updateField(tenant, request.object("input")));
      default -> throw new Refusal(501, "The Flowable adapter does not offer " + operation + ".");
    };
  }

  /** The key commits with the action. A refusal rolls both back, so that key may be tried again. */
  private byte[] once(Input request, Command<Map<String, Object>> action) {
    String keyHash = hashOf(request.optionalId("tenantId"), request.id("operation"), request.id("operationKey"));
    Command<String> readReply = context -> Store.queries(context).readReply(keyHash);
    String reply = store.transaction(readReply);
    try {
      if (reply == null) reply = store.transaction(context -> act(context, keyHash, action));
    } catch (RuntimeException error) {
      // A twin of this request may have committed first.
      reply = store.transaction(readReply);
      if (reply == null) throw error;
    }
    return reply.getBytes(UTF_8);
  }

  private String act(CommandContext context, String keyHash, Command<Map<String, Object>> action) {
    // First, so that a twin waits on the primary key and never runs the process's service tasks.
    Store.queries(context).insertOperation(keyHash, System.currentTimeMillis());
    String reply;
    try {
      reply = new String(Json.write(action.execute(context)), UTF_8);
    } catch (Refusal | FlowableOptimisticLockingException known) {
      throw known;
    } catch (RuntimeException error) {
      LOG.error("The engine failed on a request from the bus, and rolls it back.", error);
      throw new Refusal(422, "The process failed at this step, and nothing was changed. The host's log has the cause.");
    }
    Store.queries(context).setReply(keyHash, reply);
    return reply;
  }

  /** Fixed in length, and alike under every collation. */
  private static String hashOf(String... parts) {
    return Hashes.of(Arrays.asList(parts));
  }

  private static ZenithBus.Reply failure(int status, String message) {
    return new ZenithBus.Reply(status, Json.write(Map.of("message", message)));
  }
}
