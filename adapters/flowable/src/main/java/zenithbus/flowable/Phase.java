package zenithbus.flowable;

/** Where a running approval stands. It tells a return from the first visit to the initiator's task. */
enum Phase {
  /** No approver has had a task yet. */
  NEW,
  IN_REVIEW,
  RETURNED;

  /** As {@code instance.status}. */
  String status() {
    return this == RETURNED ? "returned" : "running";
  }
}
