package zenithbus.flowable;

import java.util.List;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Moves events from the outbox to the bus. Every node runs one, and a lease lets one send at a time, since the bus
 * gives overlapping requests no order. A row is deleted only after the bus has accepted it.
 */
final class Relay {
  private static final Logger LOG = LoggerFactory.getLogger(Relay.class);

  private static final int MAX_BATCH_EVENTS = 100;
  private static final long POLL_MS = 500;
  private static final long LEASE_MS = BusClient.TIMEOUT_MS + 5_000;
  private static final long FIRST_PAUSE_MS = 200;
  private static final long MAX_PAUSE_MS = 30_000;

  private final Store store;
  private final BusClient bus;
  private final String holder = UUID.randomUUID().toString();
  private final Thread thread = new Thread(this::run, "zenith-bus-relay");
  private final Semaphore wakeUps = new Semaphore(0);
  private final CountDownLatch stopping = new CountDownLatch(1);

  private int batchEvents = MAX_BATCH_EVENTS;
  private long backoffMs = FIRST_PAUSE_MS;
  private volatile String lastFailure;

  Relay(Store store, BusClient bus) {
    this.store = store;
    this.bus = bus;
  }

  void start() {
    thread.setDaemon(true);
    thread.start();
  }

  void wake() {
    wakeUps.release();
  }

  /** Waits for the request in flight. The thread is not interrupted, since that closes an embedded database's file. */
  void stop() {
    stopping.countDown();
    wake();
    try {
      thread.join(LEASE_MS);
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  String lastFailure() {
    return lastFailure;
  }

  private void run() {
    try {
      while (stopping.getCount() > 0) {
        wakeUps.drainPermits();
        try {
          if (!relayBatch()) wakeUps.tryAcquire(POLL_MS, TimeUnit.MILLISECONDS);
        } catch (RuntimeException error) {
          stopping.await(noteFailure(error.toString(), error, 0), TimeUnit.MILLISECONDS);
        }
      }
    } catch (InterruptedException interrupted) {
      LOG.warn("The relay was interrupted. Events stay in the outbox until another node or a restart sends them.");
    }
  }

  /** False if this node had nothing to send. */
  private boolean relayBatch() throws InterruptedException {
    // Looks first, so that an idle relay writes nothing.
    if (store.transaction(context -> store.readBatch(context, 1, 0)).isEmpty()) {
      lastFailure = null;
      return false;
    }
    long nowMs = System.currentTimeMillis();
    if (store.transaction(context -> Store.queries(context).takeLease(holder, nowMs, nowMs + LEASE_MS)) == 0) {
      return false;
    }

    List<Store.Event> batch =
        store.transaction(context -> store.readBatch(context, batchEvents, BusClient.MAX_EVENT_BYTES));
    if (batch.isEmpty()) {
      settle(0, queries -> {});
      return false;
    }
    BusClient.Answer answer = bus.publish(batch);
    if (answer instanceof BusClient.Refused refused) noteRefusal(batch, refused.reason());
    else if (answer instanceof BusClient.Failed failed) pause(batch, failed);
    else deleteAccepted(batch);
    return true;
  }

  private void deleteAccepted(List<Store.Event> batch) {
    settle(0, queries -> batch.forEach(event -> queries.deleteEvent(event.id())));
    if (lastFailure != null) LOG.info("Events reach the bus again.");
    lastFailure = null;
    backoffMs = FIRST_PAUSE_MS;
    batchEvents = Math.min(MAX_BATCH_EVENTS, batchEvents * 2);
  }

  /** The bus takes a batch whole or not at all, so halving finds the event, or the size, that it objects to. */
  private void noteRefusal(List<Store.Event> batch, String reason) {
    if (batch.size() > 1) {
      batchEvents = batch.size() / 2;
      settle(0, queries -> {});
      return;
    }
    Store.Event event = batch.get(0);
    settle(0, queries -> queries.refuseEvent(event.id(), reason));
    LOG.error(
        "The bus refused event {}: {} Instance {} publishes nothing more until the event is retried or discarded.",
        event.id(), reason, event.instanceId());
  }

  private void pause(List<Store.Event> batch, BusClient.Failed failed) throws InterruptedException {
    // A proxy may drop the connection of a request that it finds too large, without a status.
    batchEvents = Math.max(1, batch.size() / 2);
    long pauseMs = noteFailure(failed.reason(), null, failed.retryAfterMs());
    // Holding the lease makes the other nodes wait as well.
    settle(System.currentTimeMillis() + pauseMs, queries -> {});
    stopping.await(pauseMs, TimeUnit.MILLISECONDS);
  }

  private long noteFailure(String reason, Throwable cause, long retryAfterMs) {
    long pauseMs = Math.max(backoffMs, retryAfterMs);
    backoffMs = Math.min(MAX_PAUSE_MS, backoffMs * 2);
    lastFailure = reason;
    LOG.warn("Events wait in the outbox, and are tried again in " + pauseMs + " ms: " + reason, cause);
    return pauseMs;
  }

  private void settle(long leaseEndMs, Consumer<Queries> changes) {
    store.transaction(context -> {
      changes.accept(Store.queries(context));
      Store.queries(context).endLeaseAt(holder, leaseEndMs);
      return null;
    });
  }
}
