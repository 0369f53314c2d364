package zenithbus.flowable;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.flowable.common.engine.impl.interceptor.CommandContextCloseListener;
import org.flowable.engine.impl.util.CommandContextUtil;

/** Collects the events of one engine command, and writes them between its flush and its commit. */
final class CommandEvents implements CommandContextCloseListener {
  /** Sorted, so that two commands lock the same instances in the same order. */
  private final Map<String, List<Draft>> byInstance = new TreeMap<>();
  private final Set<String> started = new HashSet<>();
  private final List<Runnable> lastSteps = new ArrayList<>();
  private final Runnable onWritten;

  CommandEvents(Runnable onWritten) {
    this.onWritten = onWritten;
  }

  void add(Approval approval, Draft draft) {
    byInstance.computeIfAbsent(approval.id(), id -> new ArrayList<>()).add(draft);
  }

  void addStart(Approval approval, Draft draft) {
    started.add(approval.id());
    byInstance.computeIfAbsent(approval.id(), id -> new ArrayList<>()).add(0, draft);
  }

  /** The instance's latest event in this command, or null. */
  Draft lastOf(Approval approval) {
    List<Draft> drafts = byInstance.get(approval.id());
    return drafts == null ? null : drafts.get(drafts.size() - 1);
  }

  /** Runs once the engine has done the command's work. */
  void atEnd(Runnable step) {
    lastSteps.add(step);
  }

  @Override
  public void closing(CommandContext context) {
    lastSteps.forEach(Runnable::run);
  }

  @Override
  public void afterSessionsFlush(CommandContext context) {
    long nowMs = CommandContextUtil.getProcessEngineConfiguration(context).getClock().getCurrentTime().getTime();
    byInstance.forEach((id, drafts) -> {
      // The engine may report an instance's end before that of its tasks.
      drafts.sort(Comparator.comparing(draft -> draft.ending() != null));
      OutboxWriter.write(Store.queries(context), id, started.contains(id), drafts, nowMs);
    });
  }

  @Override
  public void closed(CommandContext context) {
    if (!byInstance.isEmpty()) onWritten.run();
  }

  @Override
  public void closeFailure(CommandContext context) {}

  /** Before the engine's listener that commits. */
  @Override
  public Integer order() {
    return 1_000;
  }

  @Override
  public boolean multipleAllowed() {
    return true;
  }
}
