package zenithbus.flowable;

import org.flowable.engine.delegate.event.FlowableActivityEvent;
import org.flowable.engine.delegate.event.FlowableMultiInstanceActivityEvent;
import org.flowable.engine.impl.persistence.entity.ExecutionEntity;
import org.flowable.task.api.Task;

/** One execution's stay at one activity. */
record Visit(
    String processInstanceId,
    String processDefinitionId,
    String executionId,
    String activityId,
    boolean isMultiInstanceRoot) {
  static Visit of(FlowableActivityEvent event) {
    return new Visit(
        event.getProcessInstanceId(),
        event.getProcessDefinitionId(),
        event.getExecutionId(),
        event.getActivityId(),
        event instanceof FlowableMultiInstanceActivityEvent);
  }

  static Visit of(Task task) {
    return new Visit(
        task.getProcessInstanceId(),
        task.getProcessDefinitionId(),
        task.getExecutionId(),
        task.getTaskDefinitionKey(),
        false);
  }

  static Visit ofMultiInstance(ExecutionEntity root) {
    return new Visit(
        root.getProcessInstanceId(), root.getProcessDefinitionId(), root.getId(), root.getActivityId(), true);
  }
}
