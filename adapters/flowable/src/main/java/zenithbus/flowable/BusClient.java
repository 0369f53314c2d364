package zenithbus.flowable;

import java.io.ByteArrayOutputStream;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Publishes a batch over HTTP, and says what the answer means. */
final class BusClient {
  static final int MAX_EVENT_BYTES = 1 << 20;
  /** A busy bus keeps a request for 10 s before it answers 429. */
  static final long TIMEOUT_MS = 15_000;

  private static final long MAX_RETRY_AFTER_SEC = 300;
  private static final int MAX_MESSAGE_LENGTH = 500;
  private static final Set<Integer> MAY_BLAME_EVENT = Set.of(400, 403, 409, 413, 422);

  sealed interface Answer {}

  record Accepted() implements Answer {}

  /** Something in the batch is at fault, and sending it again would not help. */
  record Refused(String reason) implements Answer {}

  /** The events are not at fault. The bus may or may not have stored them. */
  record Failed(String reason, long retryAfterMs) implements Answer {}

  private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final Options options;

  BusClient(Options options) {
    this.options = options;
  }

  Answer publish(List<Store.Event> batch) throws InterruptedException {
    // Not sent: a server may cut off a huge body without a status, which would look like an outage for ever.
    if (batch.stream().anyMatch(event -> event.body().length > MAX_EVENT_BYTES)) {
      return new Refused("An event may be at most 1 MiB. Leave large variables out with formFields.");
    }
    Answer answer = send(batch);
    if (!(answer instanceof Refused)) return answer;
    // A key without the permission gets 403, as another tenant's event does. An empty batch tells them apart.
    Answer withoutEvents = send(List.of());
    if (withoutEvents instanceof Refused refused) return new Failed(refused.reason(), 0);
    return withoutEvents instanceof Accepted ? answer : withoutEvents;
  }

  private Answer send(List<Store.Event> batch) throws InterruptedException {
    HttpRequest request = HttpRequest.newBuilder(options.eventsUrl)
        .header("Authorization", "Bearer " + options.apiKey)
        .header("Content-Type", "application/json")
        .POST(HttpRequest.BodyPublishers.ofByteArray(arrayOf(batch)))
        .build();
    var pending = http.sendAsync(request, HttpResponse.BodyHandlers.ofByteArray());
    try {
      // The request's own timeout would not cover the reply's body.
      return judge(pending.get(TIMEOUT_MS, TimeUnit.MILLISECONDS), batch.size());
    } catch (ExecutionException error) {
      return new Failed("The bus could not be reached: " + error.getCause(), 0);
    } catch (TimeoutException error) {
      return new Failed("The bus did not answer within " + TIMEOUT_MS + " ms.", 0);
    } finally {
      pending.cancel(true);
    }
  }

  private static byte[] arrayOf(List<Store.Event> batch) {
    ByteArrayOutputStream array = new ByteArrayOutputStream();
    array.write('[');
    for (Store.Event event : batch) {
      if (array.size() > 1) array.write(',');
      array.writeBytes(event.body());
    }
    array.write(']');
    return array.toByteArray();
  }

  private static Answer judge(HttpResponse<byte[]> response, int sent) {
    int status = response.statusCode();
    Map<String, Object> reply = Json.readObject(response.body());
    if (status / 100 == 2) {
      Map<String, Object> data = reply == null ? null : Json.asObject(reply.get("data"));
      if (data != null && data.get("events") instanceof List<?> events && events.size() == sent) return new Accepted();
      return new Failed("HTTP " + status + " without the bus's receipt. Check the bus's URL.", 0);
    }
    String reason = "HTTP " + status;
    if (reply != null && reply.get("message") instanceof String message) {
      reason += ": " + message.substring(0, Math.min(message.length(), MAX_MESSAGE_LENGTH)).replace('\0', ' ');
    }
    return MAY_BLAME_EVENT.contains(status) ? new Refused(reason) : new Failed(reason, retryAfterMs(response));
  }

  private static long retryAfterMs(HttpResponse<?> response) {
    String seconds = response.headers().firstValue("Retry-After").orElse("");
    return seconds.matches("\\d{1,9}") ? Math.min(Long.parseLong(seconds), MAX_RETRY_AFTER_SEC) * 1000 : 0;
  }
}
