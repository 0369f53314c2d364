package zenithbus.flowable;

import org.flowable.common.engine.api.FlowableException;

/** Tells the bus that nothing was done, and why. The message may be shown on a card. */
final class Refusal extends FlowableException {
  private static final long serialVersionUID = 1L;

  final int status;

  Refusal(int status, String message) {
    super(message);
    this.status = status;
    // An ordinary answer, which the engine would log as an error when it rolls back.
    setLogged(false);
  }
}
