package zenithbus.flowable;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.flowable.common.engine.impl.identity.Authentication;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.flowable.engine.TaskService;
import org.flowable.engine.impl.cfg.ProcessEngineConfigurationImpl;
import org.flowable.engine.impl.util.CommandContextUtil;
import org.flowable.engine.repository.ProcessDefinition;
import org.flowable.task.api.DelegationState;
import org.flowable.task.service.impl.persistence.entity.TaskEntity;

/** What the bus may ask of the engine. Each runs inside the caller's command, and reaches only the given tenant. */
final class HostOperations {
  /** The size of the engine's NAME_ column. */
  private static final int MAX_TITLE_LENGTH = 255;

  private final Options options;
  private final ProcessEngineConfigurationImpl engine;

  HostOperations(Options options, ProcessEngineConfigurationImpl engine) {
    this.options = options;
    this.engine = engine;
  }

  Map<String, Object> getInstance(CommandContext context, String tenant, Input input) {
    Approval approval = findApproval(tenant, input.id("instanceId"));
    if (approval == null) return Collections.singletonMap("instance", null);
    List<Map<String, Object>> tasks = new ArrayList<>();
    for (TaskEntity task : approval.openTasks()) {
      if (!approval.isRevision(task)) tasks.add(approval.showTask(task, "pending"));
    }
    Phase phase = Objects.requireNonNullElse(Store.queries(context).readPhase(approval.id()), Phase.IN_REVIEW);
    Map<String, Object> instance = approval.showInstance();
    instance.putAll(Map.of("status", phase.status(), "tasks", tasks));
    return Map.of("instance", instance);
  }

  Map<String, Object> actOnTask(CommandContext context, String tenant, Input input) {
    String userId = input.id("userId");
    String comment = input.optionalText("comment");
    Outcome outcome = switch (String.valueOf(input.optionalText("decision"))) {
      case "approve" -> Outcome.APPROVED;
      case "reject" -> Outcome.REJECTED;
      default -> throw input.invalid("decision", "approve or reject");
    };
    Approval approval = requireActive(tenant, input.id("instanceId"));
    TaskEntity task = CommandContextUtil.getTaskService(context).getTask(input.id("taskId"));
    if (task == null || !approval.equals(Approval.around(options, task.getProcessInstanceId()))) {
      throw new Refusal(409, "This task has already ended, or is not part of this approval.");
    }
    if (approval.isRevision(task)) throw new Refusal(409, "A returned approval is resubmitted in the application.");
    String assignee = Approval.assigneeOf(task);
    if (assignee != null && !assignee.equals(userId)) throw new Refusal(403, "Someone else holds this task.");
    if (assignee == null && !approval.candidatesOf(task).contains(userId)) {
      throw new Refusal(403, "You are not a candidate for this task.");
    }
    // Locks the instance's row, so that no change of its form can commit between this check and the decision.
    Store.queries(context).advanceInstance(approval.id(), 0, 0);
    Object decidedOn = input.members().get("formData");
    if (decidedOn != null && !Hashes.ofForm(decidedOn).equals(Hashes.ofForm(approval.formData()))) {
      throw new Refusal(409, "The form has changed since you saw it.");
    }

    TaskService tasks = engine.getTaskService();
    return as(userId, () -> {
      if (assignee == null) tasks.claim(task.getId(), userId);
      Comments.add(context, task, comment);
      if (task.getDelegationState() == DelegationState.PENDING) {
        // Flowable lets a delegate only hand the task back. Its owner decides.
        tasks.setVariableLocal(task.getId(), "delegateOutcome", outcome.word());
        tasks.resolveTask(task.getId());
      } else {
        tasks.complete(task.getId(), userId, options.decisionVariables.apply(task, outcome));
      }
      return Map.of();
    });
  }

  Map<String, Object> startWorkflow(String tenant, Input input) {
    ProcessDefinition definition = requireDefinition(tenant, input.id("definitionId"));
    var start = engine.getRuntimeService().createProcessInstanceBuilder()
        .processDefinitionId(definition.getId())
        .name(cut(input.optionalText("title")))
        .variables(formFields(definition, input.object("formData")));
    return as(input.id("initiatorId"), () -> Map.of("instanceId", start.start().getId()));
  }

  Map<String, Object> updateField(String tenant, Input input) {
    Approval approval = requireActive(tenant, input.id("instanceId"));
    engine.getRuntimeService().setVariables(approval.id(), formFields(approval.definition(), input.object("fields")));
    return Map.of();
  }

  private Approval findApproval(String tenant, String id) {
    Approval approval = Approval.withId(options, id);
    return approval != null && Objects.equals(approval.busTenant(), tenant) ? approval : null;
  }

  private Approval requireActive(String tenant, String id) {
    Approval approval = findApproval(tenant, id);
    if (approval == null) throw new Refusal(404, "Approval " + id + " is not running" + inTenant(tenant) + ".");
    if (approval.process().isSuspended()) throw new Refusal(409, "This approval is suspended.");
    return approval;
  }

  private ProcessDefinition requireDefinition(String tenant, String key) {
    var query = engine.getRepositoryService().createProcessDefinitionQuery().processDefinitionKey(key).latestVersion();
    ProcessDefinition definition = query.list().stream()
        .filter(found -> Objects.equals(options.busTenantOf(found.getTenantId()), tenant))
        .findFirst()
        .orElse(null);
    if (definition == null || !options.definitions.test(key)) {
      throw new Refusal(404, "No approval is deployed with the key " + key + inTenant(tenant) + ".");
    }
    if (definition.isSuspended()) throw new Refusal(409, "The definition " + key + " is suspended.");
    return definition;
  }

  /** So that an automation cannot set the outcome, or one of the engine's switches. */
  private Map<String, Object> formFields(ProcessDefinition definition, Input fields) {
    for (String name : fields.members().keySet()) {
      if (!Approval.isFormField(options, definition, name)) {
        throw new Refusal(400, fields.path() + name + " is not a form field.");
      }
    }
    return fields.members();
  }

  private static String inTenant(String tenant) {
    return tenant == null ? "" : " in the tenant " + tenant;
  }

  private static String cut(String title) {
    if (title == null || title.length() <= MAX_TITLE_LENGTH) return title;
    boolean splitsPair = Character.isHighSurrogate(title.charAt(MAX_TITLE_LENGTH - 1));
    return title.substring(0, splitsPair ? MAX_TITLE_LENGTH - 1 : MAX_TITLE_LENGTH);
  }

  private static <T> T as(String userId, Supplier<T> work) {
    var before = Authentication.getAuthenticationContext().getPrincipal();
    Authentication.setAuthenticatedUserId(userId);
    try {
      return work.get();
    } finally {
      Authentication.getAuthenticationContext().setPrincipal(before);
    }
  }
}
