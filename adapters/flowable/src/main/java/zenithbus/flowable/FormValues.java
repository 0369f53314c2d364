package zenithbus.flowable;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.util.RawValue;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.temporal.Temporal;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Date;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;

/** Copies a variable's value into what JSON can hold, without rounding. */
final class FormValues {
  /** Stands for bytes and the host's own objects, whose getters could reach anything. */
  static final Object LEFT_OUT = new Object();

  /** Below the bus's 64 levels. It also ends a value that contains itself. */
  private static final int MAX_DEPTH = 32;
  private static final int MAX_PLAIN_SCALE = 100;

  private FormValues() {}

  static Object copy(Object value) {
    return copy(value, 0);
  }

  private static Object copy(Object value, int depth) {
    if (value == null || value instanceof String || value instanceof Boolean) return value;
    if (value instanceof Number number) return copyNumber(number);
    // Not toInstant(), which java.sql.Date refuses.
    if (value instanceof Date date) return java.time.Instant.ofEpochMilli(date.getTime()).toString();
    if (value instanceof Enum<?> constant) return constant.name();
    if (value instanceof Temporal || value instanceof UUID || value instanceof Character) return value.toString();
    if (value.getClass().getName().startsWith("org.joda.time.")) return value.toString();
    if (value instanceof JsonNode node) return node.deepCopy();
    if (depth == MAX_DEPTH || value instanceof byte[]) return LEFT_OUT;
    if (value instanceof Map<?, ?> map) return copyMap(map, depth);
    if (value instanceof Collection<?> items) return copyList(items, depth);
    if (value.getClass().isArray()) {
      return copyList(IntStream.range(0, Array.getLength(value)).mapToObj(i -> Array.get(value, i)).toList(), depth);
    }
    return LEFT_OUT;
  }

  private static Object copyNumber(Number number) {
    if (number instanceof BigDecimal decimal) {
      // 1000, where toString() may give 1E+3.
      return Math.abs(decimal.scale()) <= MAX_PLAIN_SCALE ? new RawValue(decimal.toPlainString()) : decimal;
    }
    if (number instanceof Double || number instanceof Float) {
      return Double.isFinite(number.doubleValue()) ? copyNumber(new BigDecimal(number.toString())) : number.toString();
    }
    boolean isInteger = number instanceof Long || number instanceof Integer || number instanceof Short
        || number instanceof Byte || number instanceof BigInteger;
    return isInteger ? number : number.toString();
  }

  private static Map<String, Object> copyMap(Map<?, ?> map, int depth) {
    Map<String, Object> members = new LinkedHashMap<>();
    map.forEach((key, member) -> members.put(String.valueOf(key), copy(member, depth + 1)));
    members.values().removeIf(member -> member == LEFT_OUT);
    return members;
  }

  private static Object copyList(Collection<?> items, int depth) {
    List<Object> list = new ArrayList<>();
    for (Object item : items) list.add(copy(item, depth + 1));
    // A table that lacks some rows would mislead.
    return list.stream().anyMatch(item -> item == LEFT_OUT) ? LEFT_OUT : list;
  }
}
