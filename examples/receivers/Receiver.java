// Books each approved payment once. It needs Java 17, Gson and PostgreSQL's driver. Load schema.sql first.
// JDBC_URL=... SECRET=... PORT=8080 java -cp gson.jar:postgresql.jar Receiver.java
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.HexFormat;
import java.util.concurrent.Executors;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

public class Receiver {
  static final int TOLERANCE_SEC = 300;
  static final int MAX_BODY_BYTES = 8 << 20;

  record Answer(int status, String message) {}

  /** A final no: the bus does not retry, and operators read the message. */
  static class Refusal extends Exception {
    Refusal(String message) {
      super(message);
    }
  }

  static void handle(JsonObject event, String tenant, Connection tx) throws Exception {
    if (!text(event, "type").equals("instance.approved")) throw new Refusal("Only an approval is paid");
    var form = event.getAsJsonObject("instance").get("formData");
    var amount = form instanceof JsonObject fields ? text(fields, "amount") : "";
    if (!amount.matches("\\d+(\\.\\d+)?")) throw new Refusal("The form has no amount");
    update(tx, "insert into payments values (?, ?, ?)", tenant, text(event, "instanceId"), new BigDecimal(amount));
  }

  static Answer applyOnce(JsonObject event) throws Exception {
    var tenant = text(event, "tenantId");
    // PostgreSQL rolls back what is open when its connection closes. With a pool, roll back first.
    try (var tx = DriverManager.getConnection(System.getenv("JDBC_URL"))) {
      tx.setAutoCommit(false);
      // A copy that comes meanwhile waits here, until it is known whether this one commits.
      var record = "insert into zenith_received values ('', ?, ?) on conflict do nothing";
      if (update(tx, record, tenant, text(event, "instanceId")) == 0) return new Answer(200, "Applied before");
      handle(event, tenant, tx);
      // Fails if `handle` caught an SQL error, after which a commit would silently roll back.
      tx.createStatement().execute("select 1");
      try {
        tx.commit();
      } catch (SQLException error) {
        return new Answer(500, "It is not known whether the commit took effect");
      }
      return new Answer(200, "Applied");
    }
  }

  static boolean isAuthentic(byte[] body, String header) throws Exception {
    var time = Pattern.compile("^t=(\\d{1,12}),").matcher(header);
    if (!time.find()) return false;
    if (Math.abs(System.currentTimeMillis() / 1000 - Long.parseLong(time.group(1))) > TOLERANCE_SEC) return false;
    var mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(System.getenv("SECRET").getBytes(UTF_8), "HmacSHA256"));
    mac.update((time.group(1) + ".").getBytes(UTF_8));
    var expected = mac.doFinal(body);
    return Pattern.compile("v1=(\\p{XDigit}{64})").matcher(header).results()
        .anyMatch(signature -> MessageDigest.isEqual(HexFormat.of().parseHex(signature.group(1)), expected));
  }

  static Answer receive(HttpExchange exchange) {
    try {
      if (exchange.getRequestMethod().equals("HEAD")) {
        DriverManager.getConnection(System.getenv("JDBC_URL")).close();
        return new Answer(200, "");
      }
      var body = exchange.getRequestBody().readNBytes(MAX_BODY_BYTES);
      var header = String.valueOf(exchange.getRequestHeaders().getFirst("X-Zenith-Signature"));
      if (!isAuthentic(body, header)) return new Answer(401, "The signature is wrong or too old");
      var event = JsonParser.parseString(new String(body, UTF_8)).getAsJsonObject();
      return text(event, "test").equals("true") ? new Answer(200, "A test, so nothing was done") : applyOnce(event);
    } catch (Refusal refusal) {
      exchange.getResponseHeaders().set("X-Zenith-Retry", "never");
      return new Answer(422, refusal.getMessage());
    } catch (Exception error) {
      error.printStackTrace();
      // To the bus, only a 503 with this header is a server's failure that surely had no effect.
      exchange.getResponseHeaders().set("Retry-After", "5");
      return new Answer(503, "Nothing was done");
    }
  }

  /** A field as it was written, so that no digit of a number is lost. Empty if it is missing or not a plain value. */
  static String text(JsonObject object, String name) {
    return object.has(name) && object.get(name).isJsonPrimitive() ? object.get(name).getAsString() : "";
  }

  static int update(Connection tx, String sql, Object... values) throws SQLException {
    try (var statement = tx.prepareStatement(sql)) {
      for (int index = 0; index < values.length; index++) statement.setObject(index + 1, values[index]);
      return statement.executeUpdate();
    }
  }

  public static void main(String[] args) throws IOException {
    int port = Integer.parseInt(System.getenv().getOrDefault("PORT", "8080"));
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 128);
    server.setExecutor(Executors.newFixedThreadPool(32));
    server.createContext("/", exchange -> {
      try (exchange) {
        var answer = receive(exchange);
        var body = exchange.getRequestMethod().equals("HEAD") ? new byte[0] : answer.message().getBytes(UTF_8);
        exchange.sendResponseHeaders(answer.status(), body.length == 0 ? -1 : body.length);
        if (body.length > 0) exchange.getResponseBody().write(body);
      }
    });
    server.start();
    System.out.println("listening on http://127.0.0.1:" + server.getAddress().getPort());
  }
}
