package zenithbus.flowable;

import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.flowable.bpmn.model.UserTask;
import org.flowable.common.engine.api.FlowableIllegalArgumentException;
import org.flowable.common.engine.impl.identity.Authentication;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.flowable.engine.delegate.event.FlowableActivityEvent;
import org.flowable.engine.impl.cmd.AddMultiInstanceExecutionCmd;
import org.flowable.engine.impl.cmd.DeleteMultiInstanceExecutionCmd;
import org.flowable.engine.impl.persistence.entity.ExecutionEntity;
import org.flowable.engine.impl.util.CommandContextUtil;
import org.flowable.engine.impl.util.ProcessDefinitionUtil;
import org.flowable.task.service.impl.persistence.entity.TaskEntity;

/** Turns what the engine reports during one command into the bus's events. */
final class Translator {
  /** Who completed a task, and what they said. */
  private record Verdict(String userId, String comment) {}

  private final Options options;
  private final CommandContext context;
  private final CommandEvents events;

  /** By task id: the assignee, or null, as last published in this command. */
  private final Map<String, String> holders = new HashMap<>();
  private final Set<String> changedCandidates = new HashSet<>();
  /** By process instance id: the names of the variables that were set or removed. */
  private final Map<String, Set<String>> changedVariables = new HashMap<>();
  /** The engine reports some ends twice, and deletes a task that it has completed. */
  private final Set<String> ended = new HashSet<>();
  private final Set<Visit> left = new HashSet<>();
  /** By process instance id. */
  private final Map<String, String> endEvents = new HashMap<>();
  /** By approval id: the latest in this command, which explains a return or an end that follows. */
  private final Map<String, Verdict> verdicts = new HashMap<>();

  Translator(Options options, CommandContext context, CommandEvents events) {
    this.options = options;
    this.context = context;
    this.events = events;
  }

  void processStarted(String id) {
    Approval approval = Approval.withId(options, id);
    if (approval == null) return;
    events.addStart(approval, Draft.of(approval, "instance.created", approval.process().getStartUserId()));
  }

  void processCompleted(String id) {
    Approval approval = Approval.withId(options, id);
    if (approval == null || !ended.add(id)) return;
    var completion = new Completion(approval.definitionKey(), endEvents.get(id), approval.process());
    Outcome outcome = given(options.processOutcome.apply(completion), "processOutcome", completion);
    Verdict verdict = verdictOf(approval);
    events.add(approval, Draft.ending(approval, outcome, verdict.userId(), verdict.comment()));
  }

  void processCancelled(String id, Object cause) {
    Approval approval = Approval.withId(options, id);
    if (approval == null || !ended.add(id)) return;
    String reason = cause instanceof String words ? words : null;
    events.add(approval, Draft.ending(approval, Outcome.WITHDRAWN, currentUser(), reason));
  }

  void activityStarted(FlowableActivityEvent event) {
    if ("endEvent".equals(event.getActivityType())) endEvents.put(event.getProcessInstanceId(), event.getActivityId());
    Visit visit = Visit.of(event);
    left.remove(visit);
    addNodeEvent("node.entered", visit);
  }

  void activityCompleted(FlowableActivityEvent event) {
    leave(Visit.of(event));
  }

  /** The engine's own event for this comes before the last tasks end, and not at all for a cancelled instance. */
  void multiInstanceDeleted(ExecutionEntity root) {
    leave(Visit.ofMultiInstance(root));
  }

  void taskCreated(TaskEntity task) {
    Approval approval = approvalOf(task);
    if (approval == null || task.isDeleted()) return;
    if (approval.isRevision(task)) {
      Verdict verdict = verdictOf(approval);
      events.add(approval, Draft.of(approval, "instance.returned", verdict.userId(), "comment", verdict.comment()));
    } else if (context.getCommand() instanceof AddMultiInstanceExecutionCmd) {
      addPending(approval, "task.addSigned", task, currentUser(), null);
    } else {
      addPending(approval, "task.created", task, null, null);
    }
  }

  void taskAssigned(TaskEntity task) {
    // The engine assigns a new task before it reports its creation, which then carries the assignee.
    if (task.isInserted() && !holders.containsKey(task.getId())) return;
    Approval approval = approvalOf(task);
    if (approval == null || approval.isRevision(task) || ended.contains(task.getId())) return;
    String former = holders.containsKey(task.getId()) ? holders.get(task.getId()) : storedAssignee(task);
    String holder = Approval.assigneeOf(task);
    if (Objects.equals(former, holder)) return;
    if (former == null) {
      addPending(approval, "task.assigned", task, Approval.firstOf(currentUser(), holder), null);
    } else {
      String type = holder == null ? "task.assigned" : "task.transferred";
      addPending(approval, type, task, former, Comments.latest(context, task, former));
    }
  }

  /** One event for all the links that a command changes, and none if another event has listed them since. */
  void candidatesChanged(String taskId) {
    if (!changedCandidates.add(taskId)) return;
    events.atEnd(() -> {
      if (!changedCandidates.contains(taskId) || ended.contains(taskId)) return;
      TaskEntity task = CommandContextUtil.getTaskService(context).getTask(taskId);
      Approval approval = task == null || task.isDeleted() ? null : approvalOf(task);
      if (approval == null || approval.isRevision(task) || Approval.assigneeOf(task) != null) return;
      addPending(approval, "task.assigned", task, currentUser(), null);
    });
  }

  /** One event for all the variables that a command changes. */
  void variableChanged(String processInstanceId, String name) {
    if (!changedVariables.containsKey(processInstanceId)) events.atEnd(() -> publishForm(processInstanceId));
    changedVariables.computeIfAbsent(processInstanceId, id -> new HashSet<>()).add(name);
  }

  void taskCompleted(TaskEntity task) {
    Approval approval = approvalOf(task);
    if (approval == null || !ended.add(task.getId())) return;
    var completion = new Completion(approval.definitionKey(), task.getTaskDefinitionKey(), task);
    Outcome outcome = given(options.taskOutcome.apply(completion), "taskOutcome", completion);
    String userId = Approval.firstOf(currentUser(), Approval.assigneeOf(task));
    String comment = Comments.latest(context, task, userId);
    verdicts.put(approval.id(), new Verdict(userId, comment));

    if (approval.isRevision(task)) {
      if (outcome == Outcome.WITHDRAWN) return;
      events.add(approval, Draft.of(approval, "instance.created", userId, "comment", comment));
      return;
    }
    // Whoever returns an approval has neither approved nor rejected it.
    String status = outcome == Outcome.APPROVED || outcome == Outcome.REJECTED ? outcome.word() : "skipped";
    addTaskEvent(approval, "task." + status, task, status, userId, comment);
  }

  void taskDeleted(TaskEntity task) {
    if (task.isInserted() && !holders.containsKey(task.getId())) return;
    Approval approval = approvalOf(task);
    if (approval == null || approval.isRevision(task) || !ended.add(task.getId())) return;
    if (context.getCommand() instanceof DeleteMultiInstanceExecutionCmd) {
      addTaskEvent(approval, "task.reduceSigned", task, "skipped", currentUser(), null);
      return;
    }
    addTaskEvent(approval, "task.skipped", task, "skipped", null, null);
    // Not on ACTIVITY_CANCELLED, which may come before the task's end.
    leave(Visit.of(task));
    // A return by changing the activity state completes no task, so its reason is on one that it deletes.
    String comment = currentUser() == null ? null : Comments.latest(context, task, currentUser());
    if (comment != null) verdicts.putIfAbsent(approval.id(), new Verdict(currentUser(), comment));
  }

  /** The bus has no event for a changed form, so this repeats who has a task, which brings the instance along. */
  private void publishForm(String id) {
    Approval approval = ended.contains(id) ? null : Approval.withId(options, id);
    if (approval == null || approval.process().isDeleted() || !hasUnpublishedForm(approval)) return;
    List<TaskEntity> tasks = approval.openTasks();
    // A return has closed the cards, and naming a task on a parallel branch would open one again.
    if (tasks.stream().anyMatch(approval::isRevision) && Store.queries(context).readPhase(id) == Phase.RETURNED) return;
    // A held task first, since a group's members may have changed.
    TaskEntity named = tasks.stream()
        .filter(task -> !approval.isRevision(task))
        .min(Comparator.comparing((TaskEntity task) -> Approval.assigneeOf(task) == null)
            .thenComparing(TaskEntity::getId))
        .orElse(null);
    if (named == null) return;
    // Makes a simultaneous claim or decision conflict. Otherwise the later event would undo the earlier on the bus.
    tasks.forEach(TaskEntity::forceUpdate);
    addPending(approval, "task.assigned", named, null, null);
  }

  /** The engine also reports a variable that is set to the value it had, and never gives the former value. */
  private boolean hasUnpublishedForm(Approval approval) {
    Set<String> names = changedVariables.get(approval.id());
    if (names.stream().noneMatch(name -> Approval.isFormField(options, approval.definition(), name))) return false;
    Draft last = events.lastOf(approval);
    String published = last == null ? Store.queries(context).readFormHash(approval.id()) : last.formHash();
    return !Hashes.ofForm(approval.formData()).equals(published);
  }

  private void addPending(Approval approval, String type, TaskEntity task, String actor, String comment) {
    holders.put(task.getId(), Approval.assigneeOf(task));
    changedCandidates.remove(task.getId());
    addTaskEvent(approval, type, task, "pending", actor, comment);
  }

  private void addTaskEvent(
      Approval approval, String type, TaskEntity task, String status, String actor, String comment) {
    events.add(approval, Draft.of(approval, type, actor, "task", approval.showTask(task, status), "comment", comment));
  }

  private void leave(Visit visit) {
    if (left.add(visit)) addNodeEvent("node.left", visit);
  }

  /** A node is a user task. A multi-instance one is entered and left once, however many sign. */
  private void addNodeEvent(String type, Visit visit) {
    var model = ProcessDefinitionUtil.getProcess(visit.processDefinitionId());
    if (!(model.getFlowElement(visit.activityId(), true) instanceof UserTask node)) return;
    if (node.hasMultiInstanceLoopCharacteristics() != visit.isMultiInstanceRoot()) return;
    Approval approval = Approval.around(options, visit.processInstanceId());
    if (approval == null || options.revisionTasks.test(node)) return;
    String name = Approval.firstOf(node.getName(), node.getId());
    events.add(approval, Draft.of(approval, type, null, "nodeKey", node.getId(), "nodeName", name));
  }

  private Approval approvalOf(TaskEntity task) {
    return task.getTaskDefinitionKey() == null ? null : Approval.around(options, task.getProcessInstanceId());
  }

  private Verdict verdictOf(Approval approval) {
    return verdicts.getOrDefault(approval.id(), new Verdict(currentUser(), null));
  }

  private static String storedAssignee(TaskEntity task) {
    Object assignee = task.getOriginalPersistentState() instanceof Map<?, ?> stored ? stored.get("assignee") : null;
    return Approval.firstOf((String) assignee, null);
  }

  private static String currentUser() {
    return Approval.firstOf(Authentication.getAuthenticatedUserId(), null);
  }

  private static Outcome given(Outcome outcome, String option, Completion completion) {
    if (outcome != null) return outcome;
    throw new FlowableIllegalArgumentException(
        "%s gave null at \"%s\" of \"%s\".".formatted(option, completion.nodeKey(), completion.definitionKey()));
  }
}
