package zenithbus.flowable;

import java.net.URI;
import java.util.Collection;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.function.BiPredicate;
import java.util.function.Function;
import java.util.function.Predicate;
import org.flowable.bpmn.model.UserTask;
import org.flowable.common.engine.api.FlowableIllegalArgumentException;
import org.flowable.engine.ProcessEngineConfiguration;
import org.flowable.engine.impl.cfg.ProcessEngineConfigurationImpl;
import org.flowable.task.api.Task;

/** What the host tells the adapter. Its functions run inside the engine's transaction, and roll it back by throwing. */
public final class Options {
  final URI eventsUrl;
  final String apiKey;
  String hostSecret;
  String defaultTenant;
  String outcomeVariable = "outcome";
  Predicate<String> definitions = key -> true;
  BiFunction<String, String, Collection<String>> groupMembers;
  BiFunction<String, String, String> userNames = (tenantId, userId) -> null;
  BiPredicate<String, String> formFields = (definitionKey, name) -> true;
  Predicate<UserTask> revisionTasks = task -> "revision".equals(task.getCategory());
  Function<Completion, Outcome> taskOutcome = task -> readOutcome(task, Outcome.APPROVED);
  // No fallback: a rejection that is recorded elsewhere must not go out as an approval.
  Function<Completion, Outcome> processOutcome = process -> readOutcome(process, null);
  BiFunction<Task, Outcome, Map<String, Object>> decisionVariables =
      (task, outcome) -> Map.of(outcomeVariable, outcome.word());

  Options(String busUrl, String apiKey) {
    if (!required(busUrl, "busUrl").matches("https?://[^/?#\\s]+(/[^?#\\s]*)?")) {
      throw new IllegalArgumentException("busUrl must be an http or https URL without a query.");
    }
    if (!required(apiKey, "apiKey").matches("[!-~]+")) {
      throw new IllegalArgumentException("apiKey must be visible ASCII, without spaces or line breaks.");
    }
    this.eventsUrl = URI.create(busUrl.replaceAll("/+$", "") + "/api/workflows/events");
    this.apiKey = apiKey;
  }

  /** The bus's {@code ZENITH_HOST_SECRET}. Without it the host port offers nothing. */
  public Options hostSecret(String secret) {
    hostSecret = required(secret, "hostSecret");
    return this;
  }

  /** The bus's tenant for instances that have none in Flowable. Needed if the API key belongs to a tenant. */
  public Options defaultTenant(String tenantId) {
    defaultTenant = required(tenantId, "defaultTenant");
    return this;
  }

  /** Which process definitions, by key, are approvals. */
  public Options definitions(Predicate<String> isApproval) {
    definitions = Objects.requireNonNull(isApproval, "definitions");
    return this;
  }

  /** From Flowable's tenant id and a group id to the ids of the group's users. */
  public Options groupMembers(BiFunction<String, String, Collection<String>> members) {
    groupMembers = Objects.requireNonNull(members, "groupMembers");
    return this;
  }

  /** From Flowable's tenant id and a user id to the name to show, or null. */
  public Options userNames(BiFunction<String, String, String> names) {
    userNames = Objects.requireNonNull(names, "userNames");
    return this;
  }

  /** Whether a variable is form data, by definition key and name. The engine's own never are. */
  public Options formFields(BiPredicate<String, String> isField) {
    formFields = Objects.requireNonNull(isField, "formFields");
    return this;
  }

  /** The user tasks in which the initiator revises an approval that was returned. */
  public Options revisionTasks(Predicate<UserTask> isRevision) {
    revisionTasks = Objects.requireNonNull(isRevision, "revisionTasks");
    return this;
  }

  /** The variable that holds an {@link Outcome#word()} or a boolean. */
  public Options outcomeVariable(String name) {
    outcomeVariable = required(name, "outcomeVariable");
    return this;
  }

  /** How a completed task counts, in place of the outcome variable. */
  public Options taskOutcome(Function<Completion, Outcome> outcome) {
    taskOutcome = Objects.requireNonNull(outcome, "taskOutcome");
    return this;
  }

  /** How a completed process counts, in place of the outcome variable. */
  public Options processOutcome(Function<Completion, Outcome> outcome) {
    processOutcome = Objects.requireNonNull(outcome, "processOutcome");
    return this;
  }

  /** The variables with which a card's Approve or Reject completes a task. */
  public Options decisionVariables(BiFunction<Task, Outcome, Map<String, Object>> variables) {
    decisionVariables = Objects.requireNonNull(variables, "decisionVariables");
    return this;
  }

  /** Call this before the engine is built. The adapter starts and stops with the engine. */
  public ZenithBus install(ProcessEngineConfiguration configuration) {
    return new ZenithBus(this, (ProcessEngineConfigurationImpl) configuration);
  }

  /** Null stands for no tenant. */
  String busTenantOf(String engineTenant) {
    return Approval.firstOf(engineTenant, defaultTenant);
  }

  private Outcome readOutcome(Completion completion, Outcome fallback) {
    Object value = completion.variables().getVariable(outcomeVariable);
    if (value == null && fallback != null) return fallback;
    if (value instanceof Boolean isApproved) return isApproved ? Outcome.APPROVED : Outcome.REJECTED;
    for (Outcome outcome : Outcome.values()) {
      if (outcome.word().equalsIgnoreCase(String.valueOf(value))) return outcome;
    }
    throw new FlowableIllegalArgumentException(
        ("The variable \"%s\" is %s at \"%s\" of \"%s\". Set it to approved, rejected, returned, withdrawn or a "
                + "boolean, or give zenith-bus a taskOutcome and a processOutcome.")
            .formatted(
                outcomeVariable,
                value == null ? "not set" : "\"" + value + "\"",
                completion.nodeKey(),
                completion.definitionKey()));
  }

  private static String required(String value, String name) {
    if (value == null || value.isBlank()) throw new IllegalArgumentException(name + " is empty.");
    return value;
  }
}
