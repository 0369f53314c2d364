package zenithbus.testhost;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.flowable.common.engine.impl.identity.Authentication;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.flowable.common.engine.impl.interceptor.CommandContextCloseListener;
import org.flowable.engine.ProcessEngine;
import org.flowable.engine.RuntimeService;
import org.flowable.engine.TaskService;
import org.flowable.task.api.Task;
import zenithbus.flowable.ZenithBus;

/** What the application's users do, through Flowable's own API. */
final class Steps {
  /** {@code id} is that of an instance, a task or an event, or a definition's key. */
  record Step(
      String action, String user, String id, String value, String tenant, Map<String, Object> variables,
      List<Step> steps) {}

  private final ProcessEngine engine;
  private final RuntimeService runtime;
  private final TaskService tasks;
  private final ZenithBus bus;
  private final TestHost.Ledger ledger;
  private final Semaphore commits = new Semaphore(0);

  Steps(ProcessEngine engine, ZenithBus bus, TestHost.Ledger ledger) {
    this.engine = engine;
    this.runtime = engine.getRuntimeService();
    this.tasks = engine.getTaskService();
    this.bus = bus;
    this.ledger = ledger;
  }

  Object run(Step step) {
    Authentication.setAuthenticatedUserId(step.user());
    String id = step.id();
    return switch (step.action()) {
      case "start" -> runtime.createProcessInstanceBuilder().processDefinitionKey(id).tenantId(step.tenant())
          .name(step.value()).businessKey("PO-7").variables(step.variables()).transientVariable("scratch", 1)
          .start().getId();
      case "tasks" -> openTasks(id);
      case "variable" -> String.valueOf(runtime.getVariable(id, step.value()));
      case "comments" ->
          tasks.getTaskComments(id).stream().map(c -> c.getUserId() + ": " + c.getFullMessage()).toList();
      case "bookings" -> ledger.bookings.getOrDefault(id, 0);
      case "backlog" -> bus.backlog();
      case "retry" -> bus.retry(id);
      case "discard" -> bus.discard(id);
      case "isHolding" -> commits.hasQueuedThreads();
      case "transaction" -> inOneTransaction(step);
      default -> {
        change(step);
        yield null;
      }
    };
  }

  private void change(Step step) {
    String id = step.id();
    switch (step.action()) {
      case "complete" -> tasks.complete(id, step.variables());
      case "comment" -> tasks.addComment(id, null, step.value());
      case "claim" -> tasks.claim(id, step.user());
      case "unclaim" -> tasks.unclaim(id);
      case "assign" -> tasks.setAssignee(id, step.value());
      case "saveAssignee" -> {
        Task task = tasks.createTaskQuery().taskId(id).singleResult();
        task.setAssignee(step.value());
        tasks.saveTask(task);
      }
      case "delegate" -> tasks.delegateTask(id, step.value());
      case "addGroup" -> tasks.addCandidateGroup(id, step.value());
      case "removeCandidate" -> tasks.deleteCandidateUser(id, step.value());
      case "addSigner" -> runtime.addMultiInstanceExecution("countersign", id, Map.of("signer", step.value()));
      case "dropSigner" -> runtime.deleteMultiInstanceExecution(
          tasks.createTaskQuery().taskId(id).singleResult().getExecutionId(), false);
      case "moveToRevise" ->
          runtime.createChangeActivityStateBuilder().processInstanceId(id).moveActivityIdTo(step.value(), "revise")
              .changeState();
      case "cancel" -> runtime.deleteProcessInstance(id, step.value());
      case "fireTimer" -> {
        var jobs = engine.getManagementService();
        String timerId = jobs.createTimerJobQuery().processInstanceId(id).singleResult().getId();
        jobs.executeJob(jobs.moveTimerToExecutableJob(timerId).getId());
      }
      case "suspend" -> runtime.suspendProcessInstanceById(id);
      case "set" -> runtime.setVariables(id, step.variables());
      case "setOnTask" -> tasks.setVariablesLocal(id, step.variables());
      case "remove" -> runtime.removeVariable(id, step.value());
      case "setJavaValues" -> runtime.setVariables(id, javaValues());
      case "setClock" -> engine.getProcessEngineConfiguration().getClock()
          .setCurrentTime(step.value() == null ? null : new Date(Long.parseLong(step.value())));
      case "hold" -> commits.acquireUninterruptibly();
      case "release" -> commits.release();
      default -> throw new IllegalArgumentException("No such action: " + step.action());
    }
  }

  /** With the value "fail" or "hold", does that after the adapter has written its rows, and before the commit. */
  private List<Object> inOneTransaction(Step step) {
    return engine.getManagementService().executeCommand(context -> {
      if ("fail".equals(step.value())) {
        beforeCommit(context, () -> {
          throw new IllegalStateException("Failed before the commit");
        });
      }
      if ("hold".equals(step.value())) beforeCommit(context, commits::acquireUninterruptibly);
      return step.steps().stream().map(this::run).toList();
    });
  }

  private static void beforeCommit(CommandContext context, Runnable action) {
    context.addCloseListener(new CommandContextCloseListener() {
      @Override
      public void afterSessionsFlush(CommandContext flushed) {
        action.run();
      }

      @Override
      public Integer order() {
        return 5_000;
      }

      @Override
      public boolean multipleAllowed() {
        return true;
      }

      @Override
      public void closing(CommandContext closing) {}

      @Override
      public void closed(CommandContext closed) {}

      @Override
      public void closeFailure(CommandContext failed) {}
    });
  }

  private List<Map<String, Object>> openTasks(String id) {
    List<String> ids = new ArrayList<>(List.of(id));
    runtime.createProcessInstanceQuery().superProcessInstanceId(id).list().forEach(called -> ids.add(called.getId()));
    return tasks.createTaskQuery().processInstanceIdIn(ids).list().stream().map(Steps::show).toList();
  }

  private static Map<String, Object> show(Task task) {
    return Map.of(
        "id", task.getId(), "node", task.getTaskDefinitionKey(), "holder", String.valueOf(task.getAssignee()));
  }

  private static Map<String, Object> javaValues() {
    Map<String, Object> values = new HashMap<>();
    values.put("amount", new BigDecimal("12345678901234567890.10"));
    values.put("round", new BigDecimal("1E+3"));
    values.put("account", 9007199254740993L);
    values.put("ratio", Double.NaN);
    values.put("due", LocalDate.of(2026, 3, 9));
    values.put("sent", new Date(0));
    values.put("lines", new ArrayList<>(List.of(Map.of("price", new BigDecimal("10.50")))));
    values.put("address", JsonNodeFactory.instance.objectNode().put("city", "上海😀"));
    values.put("note", null);
    values.put("scan", new byte[] {1, 2});
    values.put("locale", java.util.Locale.ROOT);
    values.put("password", "hunter2");
    values.put("form_order_outcome", "send");
    values.put("_FLOWABLE_SKIP_EXPRESSION_ENABLED", false);
    return values;
  }
}
