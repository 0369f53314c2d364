package zenithbus.flowable;

import java.util.List;

/**
 * What the bus has yet to accept.
 *
 * @param events how many events the outbox holds, for all nodes
 * @param refused the oldest 100 that the bus refused. Each holds back the later events of its instance
 * @param lastFailure why this node's latest attempt to relay failed, or null if it did not
 */
public record Backlog(long events, List<RefusedEvent> refused, String lastFailure) {
  public record RefusedEvent(String eventId, String instanceId, String reason) {}
}
