package zenithbus.flowable;

import java.math.BigInteger;
import java.util.Map;

/** An object in a request from the bus. A member of the wrong kind is refused by its path. */
record Input(Map<String, Object> members, String path) {
  /** The bus may write an id of digits as a number. */
  String id(String name) {
    Object value = members.get(name);
    if (value instanceof Integer || value instanceof Long || value instanceof BigInteger) return value.toString();
    if (value instanceof String id && !id.isEmpty()) return id;
    throw invalid(name, "a string that is not empty, or an integer");
  }

  String optionalId(String name) {
    return members.get(name) == null ? null : id(name);
  }

  String optionalText(String name) {
    Object value = members.get(name);
    if (value == null || value instanceof String) return (String) value;
    throw invalid(name, "a string");
  }

  Input object(String name) {
    Map<String, Object> object = Json.asObject(members.get(name));
    if (object == null) throw invalid(name, "an object");
    return new Input(object, path + name + ".");
  }

  Refusal invalid(String name, String expected) {
    return new Refusal(400, path + name + " must be " + expected + ".");
  }
}
