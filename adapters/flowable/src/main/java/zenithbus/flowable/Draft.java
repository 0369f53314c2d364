package zenithbus.flowable;

import java.util.Map;

/**
 * An event that has yet to get its id, its time and the instance's status.
 *
 * @param ending how the instance ended, if this is its last event
 */
record Draft(String type, Map<String, Object> event, Outcome ending) {
  /** Takes the form as it is now. {@code members} are names and values in turn. */
  static Draft of(Approval approval, String type, String actor, Object... members) {
    Map<String, Object> event = Json.object(
        "type", type,
        "instanceId", approval.id(),
        "definitionId", approval.definitionKey(),
        "tenantId", approval.busTenant(),
        "actor", approval.showActor(actor));
    event.putAll(Json.object(members));
    event.put("instance", approval.showInstance());
    return new Draft(type, event, null);
  }

  static Draft ending(Approval approval, Outcome outcome, String actor, String comment) {
    Draft draft = of(approval, "instance." + outcome.word(), actor, "comment", comment);
    return new Draft(draft.type, draft.event, outcome);
  }

  String formHash() {
    return Hashes.ofForm(Json.asObject(event.get("instance")).get("formData"));
  }
}
