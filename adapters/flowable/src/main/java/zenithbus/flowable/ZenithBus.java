package zenithbus.flowable;

import java.util.ArrayList;
import java.util.List;
import org.flowable.common.engine.api.Engine;
import org.flowable.common.engine.api.delegate.event.FlowableEventListener;
import org.flowable.common.engine.api.engine.EngineLifecycleListener;
import org.flowable.engine.impl.cfg.ProcessEngineConfigurationImpl;

/**
 * Connects a Flowable process engine to zenith-bus.
 *
 * <pre>{@code
 * ZenithBus bus = ZenithBus.at(busUrl, apiKey).hostSecret(secret).install(configuration);
 * }</pre>
 */
public final class ZenithBus {
  /** The request header to pass to {@link #answer}. */
  public static final String SIGNATURE_HEADER = "X-Zenith-Signature";

  /** An HTTP status, and a JSON body in UTF-8. */
  public record Reply(int status, byte[] body) {}

  private final Store store;
  private final Relay relay;
  private final HostPort hostPort;

  /** The key needs the permission {@code workflow:event:publish}. */
  public static Options at(String busUrl, String apiKey) {
    return new Options(busUrl, apiKey);
  }

  ZenithBus(Options options, ProcessEngineConfigurationImpl engine) {
    if (engine.getCommandExecutor() != null) {
      throw new IllegalStateException("Install zenith-bus before the engine is built, so that it misses no event.");
    }
    store = new Store(engine);
    relay = new Relay(store, new BusClient(options));
    hostPort = new HostPort(options, store, new HostOperations(options, engine));

    List<FlowableEventListener> listeners = new ArrayList<>();
    if (engine.getEventListeners() != null) listeners.addAll(engine.getEventListeners());
    listeners.add(new EngineListener(options, relay::wake));
    engine.setEventListeners(listeners);
    engine.addEngineLifecycleListener(
        new EngineLifecycleListener() {
          @Override
          public void onEngineBuilt(Engine built) {
            if (!engine.isEnableEventDispatcher()) {
              throw new IllegalStateException("zenith-bus needs the engine's event dispatcher, which is disabled.");
            }
            store.open();
            relay.start();
          }

          @Override
          public void onEngineClosed(Engine closed) {
            relay.stop();
          }
        });
  }

  /** Answers a POST to the host port. Pass the body exactly as it arrived, and call this outside any transaction. */
  public Reply answer(String signatureHeader, byte[] body) {
    return hostPort.answer(signatureHeader, body);
  }

  /** For a health check. */
  public Backlog backlog() {
    return store.transaction(
        context -> new Backlog(Store.queries(context).countEvents(), store.readRefused(context), relay.lastFailure()));
  }

  /** Sends a refused event again, with the same id. False if no refused event has this id. */
  public boolean retry(String eventId) {
    return store.transaction(context -> Store.queries(context).clearRefusal(eventId) > 0);
  }

  /** Deletes a refused event, so that its instance's later events go on. False if no refused event has this id. */
  public boolean discard(String eventId) {
    return store.transaction(context -> Store.queries(context).deleteRefusedEvent(eventId) > 0);
  }
}
