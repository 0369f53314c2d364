package zenithbus.flowable;

import java.util.Locale;

/** How a completed task or process counts. */
public enum Outcome {
  APPROVED,
  REJECTED,
  /** Sent back to the initiator. */
  RETURNED,
  /** Given up by the initiator. */
  WITHDRAWN;

  /** As the outcome variable and the bus write it. */
  public String word() {
    return name().toLowerCase(Locale.ROOT);
  }
}
