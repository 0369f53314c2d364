package zenithbus.flowable;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.flowable.bpmn.model.Process;
import org.flowable.bpmn.model.StartEvent;
import org.flowable.bpmn.model.UserTask;
import org.flowable.engine.impl.persistence.entity.ExecutionEntity;
import org.flowable.engine.impl.util.CommandContextUtil;
import org.flowable.engine.impl.util.ProcessDefinitionUtil;
import org.flowable.engine.repository.ProcessDefinition;
import org.flowable.identitylink.api.IdentityLinkType;
import org.flowable.task.service.impl.persistence.entity.TaskEntity;
import org.flowable.variable.service.impl.persistence.entity.TransientVariableInstance;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A process instance and its tasks as the bus sees them. Valid within one engine command. */
record Approval(Options options, ExecutionEntity process) {
  private static final Logger LOG = LoggerFactory.getLogger(Approval.class);

  private static final int MAX_CANDIDATES = 500;
  /** The bus requires an initiator, and a timer or a message starts a process without one. */
  private static final String NO_INITIATOR = "system";

  /** The approval that a process instance is part of: the outermost one among its callers and itself, or null. */
  static Approval around(Options options, String processInstanceId) {
    if (processInstanceId == null) return null;
    Approval outermost = null;
    ExecutionEntity execution = CommandContextUtil.getExecutionEntityManager().findById(processInstanceId);
    while (execution != null) {
      Approval approval = new Approval(options, execution.getProcessInstance());
      if (options.definitions.test(approval.definitionKey())) outermost = approval;
      execution = approval.process.getSuperExecution();
    }
    return outermost;
  }

  /** Null for a called process, whose start and end are not the approval's. */
  static Approval withId(Options options, String processInstanceId) {
    Approval approval = around(options, processInstanceId);
    return approval != null && approval.id().equals(processInstanceId) ? approval : null;
  }

  String id() {
    return process.getId();
  }

  String definitionKey() {
    return definition().getKey();
  }

  String busTenant() {
    return options.busTenantOf(process.getTenantId());
  }

  String initiator() {
    return firstOf(process.getStartUserId(), NO_INITIATOR);
  }

  /** Without its status, which is known only once the instance's row is locked. */
  Map<String, Object> showInstance() {
    return Json.object(
        "id", id(),
        "title", firstOf(process.getName(), firstOf(definition().getName(), definitionKey())),
        "serialNo", process.getBusinessKey(),
        "bizId", process.getBusinessKey(),
        "definitionName", definition().getName(),
        "initiatorId", initiator(),
        "initiatorName", nameOf(process.getStartUserId()),
        "formData", formData());
  }

  Map<String, Object> showTask(TaskEntity task, String status) {
    String assignee = assigneeOf(task);
    var delegation = task.getDelegationState();
    Map<String, Object> shown = Json.object(
        "id", task.getId(),
        "nodeKey", task.getTaskDefinitionKey(),
        "nodeName", firstOf(task.getName(), task.getTaskDefinitionKey()),
        "status", status,
        "assigneeName", nameOf(assignee),
        "delegation", delegation == null ? null : delegation.name().toLowerCase(Locale.ROOT));
    // An explicit null tells the bus that nobody holds it.
    shown.put("assigneeId", assignee);
    if (assignee == null && status.equals("pending")) shown.put("candidateIds", offeredCandidates(task));
    return shown;
  }

  Map<String, Object> showActor(String userId) {
    return userId == null ? null : Json.object("userId", userId, "name", nameOf(userId));
  }

  static String assigneeOf(TaskEntity task) {
    return firstOf(task.getAssignee(), null);
  }

  Set<String> candidatesOf(TaskEntity task) {
    Set<String> users = new LinkedHashSet<>();
    for (var link : task.getIdentityLinks()) {
      if (!IdentityLinkType.CANDIDATE.equals(link.getType()) || link.isDeleted()) continue;
      if (link.getUserId() != null) {
        users.add(link.getUserId());
      } else if (options.groupMembers == null) {
        LOG.warn("Task {} is not offered to the group {}: groupMembers is not set.", task.getId(), link.getGroupId());
      } else {
        var members = options.groupMembers.apply(engineTenant(), link.getGroupId());
        if (members != null) users.addAll(members);
      }
    }
    users.removeIf(user -> user == null || user.isEmpty());
    return users;
  }

  /** With those of the processes that it calls. Unlike a task query, this sees what the command has yet to flush. */
  List<TaskEntity> openTasks() {
    return tasksUnder(process);
  }

  private static List<TaskEntity> tasksUnder(ExecutionEntity execution) {
    List<TaskEntity> tasks =
        new ArrayList<>(CommandContextUtil.getTaskService().findTasksByExecutionId(execution.getId()));
    tasks.removeIf(task -> task.isDeleted() || task.getTaskDefinitionKey() == null);
    for (ExecutionEntity child : execution.getExecutions()) tasks.addAll(tasksUnder(child));
    if (execution.getSubProcessInstance() != null) tasks.addAll(tasksUnder(execution.getSubProcessInstance()));
    return tasks;
  }

  boolean isRevision(TaskEntity task) {
    Process model = ProcessDefinitionUtil.getProcess(task.getProcessDefinitionId());
    return model.getFlowElement(task.getTaskDefinitionKey(), true) instanceof UserTask node
        && options.revisionTasks.test(node);
  }

  /** Flowable's switches start with an underscore, and it keeps a form's chosen button in form_KEY_outcome. */
  static boolean isFormField(Options options, ProcessDefinition definition, String name) {
    if (name.startsWith("_") || name.matches("form_.+_outcome") || name.equals(options.outcomeVariable)) return false;
    boolean holdsInitiator = ProcessDefinitionUtil.getProcess(definition.getId()).getFlowElements().stream()
        .anyMatch(element -> element instanceof StartEvent start && name.equals(start.getInitiator()));
    return !holdsInitiator && options.formFields.test(definition.getKey(), name);
  }

  ProcessDefinition definition() {
    return ProcessDefinitionUtil.getProcessDefinition(process.getProcessDefinitionId());
  }

  /** Only the instance's own variables. Multi-instance counters and task variables live in narrower scopes. */
  Map<String, Object> formData() {
    Map<String, Object> form = new TreeMap<>();
    ProcessDefinition definition = definition();
    process.getVariableInstancesLocal().forEach((name, variable) -> {
      if (variable instanceof TransientVariableInstance || !isFormField(options, definition, name)) return;
      Object value = FormValues.copy(variable.getValue());
      if (value != FormValues.LEFT_OUT) form.put(name, value);
    });
    return form;
  }

  private List<String> offeredCandidates(TaskEntity task) {
    Set<String> users = candidatesOf(task);
    if (users.size() > MAX_CANDIDATES) {
      LOG.warn("Task {} has {} candidates, and is offered to {} of them.", task.getId(), users.size(), MAX_CANDIDATES);
    }
    return users.stream().sorted().limit(MAX_CANDIDATES).toList();
  }

  private String nameOf(String userId) {
    return userId == null ? null : options.userNames.apply(engineTenant(), userId);
  }

  private String engineTenant() {
    return Objects.requireNonNullElse(process.getTenantId(), "");
  }

  static String firstOf(String preferred, String fallback) {
    return preferred == null || preferred.isEmpty() ? fallback : preferred;
  }
}
