package zenithbus.flowable;

import org.flowable.common.engine.api.delegate.event.AbstractFlowableEventListener;
import org.flowable.common.engine.api.delegate.event.FlowableEngineEventType;
import org.flowable.common.engine.api.delegate.event.FlowableEntityEvent;
import org.flowable.common.engine.api.delegate.event.FlowableEvent;
import org.flowable.common.engine.impl.context.Context;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.flowable.engine.delegate.event.FlowableActivityEvent;
import org.flowable.engine.delegate.event.FlowableCancelledEvent;
import org.flowable.engine.impl.persistence.entity.ExecutionEntity;
import org.flowable.identitylink.api.IdentityLinkType;
import org.flowable.identitylink.service.impl.persistence.entity.IdentityLinkEntity;
import org.flowable.task.service.impl.persistence.entity.TaskEntity;
import org.flowable.variable.api.event.FlowableVariableEvent;

/** Hands the engine's events to the translator of the command that caused them. */
final class EngineListener extends AbstractFlowableEventListener {
  private final Options options;
  private final Runnable onWritten;

  EngineListener(Options options, Runnable onWritten) {
    this.options = options;
    this.onWritten = onWritten;
  }

  /** A change whose event cannot be written must not commit. */
  @Override
  public boolean isFailOnException() {
    return true;
  }

  @Override
  public void onEvent(FlowableEvent event) {
    if (!(event.getType() instanceof FlowableEngineEventType type)) return;
    Object entity = event instanceof FlowableEntityEvent entityEvent ? entityEvent.getEntity() : null;
    switch (type) {
      case PROCESS_STARTED -> {
        if (entity instanceof ExecutionEntity execution) translator().processStarted(execution.getProcessInstanceId());
      }
      case PROCESS_COMPLETED, PROCESS_COMPLETED_WITH_TERMINATE_END_EVENT, PROCESS_COMPLETED_WITH_ERROR_END_EVENT,
          PROCESS_COMPLETED_WITH_ESCALATION_END_EVENT -> {
        if (entity instanceof ExecutionEntity execution) translator().processCompleted(execution.getId());
      }
      case PROCESS_CANCELLED -> {
        if (event instanceof FlowableCancelledEvent cancelled) {
          translator().processCancelled(cancelled.getProcessInstanceId(), cancelled.getCause());
        }
      }
      case ACTIVITY_STARTED, MULTI_INSTANCE_ACTIVITY_STARTED ->
          translator().activityStarted((FlowableActivityEvent) event);
      case ACTIVITY_COMPLETED -> translator().activityCompleted((FlowableActivityEvent) event);
      case TASK_CREATED -> translator().taskCreated((TaskEntity) entity);
      case TASK_ASSIGNED -> translator().taskAssigned((TaskEntity) entity);
      case TASK_COMPLETED -> translator().taskCompleted((TaskEntity) entity);
      case VARIABLE_CREATED, VARIABLE_UPDATED, VARIABLE_DELETED -> {
        if (event instanceof FlowableVariableEvent variable) variableChanged(variable);
      }
      case ENTITY_CREATED -> {
        if (entity instanceof IdentityLinkEntity link) linkChanged(link);
      }
      case ENTITY_DELETED -> {
        if (entity instanceof TaskEntity task) translator().taskDeleted(task);
        if (entity instanceof IdentityLinkEntity link) linkChanged(link);
        if (entity instanceof ExecutionEntity execution && execution.isMultiInstanceRoot()) {
          translator().multiInstanceDeleted(execution);
        }
      }
      default -> {}
    }
  }

  /** A variable of a task or of a narrower execution is no form data. */
  private void variableChanged(FlowableVariableEvent variable) {
    String id = variable.getProcessInstanceId();
    if (id != null && id.equals(variable.getExecutionId()) && variable.getTaskId() == null) {
      translator().variableChanged(id, variable.getVariableName());
    }
  }

  private void linkChanged(IdentityLinkEntity link) {
    if (link.getTaskId() != null && IdentityLinkType.CANDIDATE.equals(link.getType())) {
      translator().candidatesChanged(link.getTaskId());
    }
  }

  private Translator translator() {
    CommandContext context = Context.getCommandContext();
    String attribute = Translator.class.getName();
    if (context.getAttribute(attribute) instanceof Translator known) return known;
    CommandEvents events = new CommandEvents(onWritten);
    Translator translator = new Translator(options, context, events);
    context.addCloseListener(events);
    context.addAttribute(attribute, translator);
    return translator;
  }
}
