package zenithbus.flowable;

import java.math.BigDecimal;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** SHA-256 of a value's JSON, in hex. */
final class Hashes {
  private Hashes() {}

  static String of(Object value) {
    try {
      return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(Json.write(value)));
    } catch (NoSuchAlgorithmException error) {
      throw new IllegalStateException("This Java runtime lacks SHA-256", error);
    }
  }

  /** As on the bus, the order of keys and zeros after a decimal point are no change. */
  static String ofForm(Object form) {
    Map<String, Object> plain = Json.readObject(Json.write(form));
    // The parser refuses very long numbers and strings.
    return of(plain == null ? form : normalized(plain));
  }

  private static Object normalized(Object value) {
    if (value instanceof Number number) return new BigDecimal(number.toString()).stripTrailingZeros();
    if (value instanceof List<?> items) return items.stream().map(Hashes::normalized).toList();
    if (!(value instanceof Map<?, ?> members)) return value;
    Map<Object, Object> sorted = new TreeMap<>();
    members.forEach((name, member) -> sorted.put(name, normalized(member)));
    return sorted;
  }
}
