package zenithbus.flowable;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Checks {@code t=<Unix seconds>,v1=<hex HMAC-SHA256 of "<t>.<body>">}, which may have several {@code v1}. */
final class Signature {
  private static final String ALGORITHM = "HmacSHA256";
  private static final long TOLERANCE_SEC = 300;

  private Signature() {}

  static void check(String header, byte[] body, String secret) {
    if (header == null) throw new Refusal(401, "The request has no X-Zenith-Signature header.");
    String time = null;
    List<byte[]> digests = new ArrayList<>();
    for (String written : header.split(",")) {
      String part = written.trim();
      if (part.matches("t=\\d{1,15}")) time = part.substring(2);
      if (part.matches("v1=\\p{XDigit}{64}")) digests.add(HexFormat.of().parseHex(part.substring(3)));
    }
    if (time == null || digests.isEmpty()) {
      throw new Refusal(401, "X-Zenith-Signature is not of the form t=<seconds>,v1=<hex>.");
    }

    byte[] expected = digestOf(time, body, secret);
    // isEqual takes the same time wherever the digests differ.
    if (digests.stream().noneMatch(digest -> MessageDigest.isEqual(expected, digest))) {
      throw new Refusal(401, "The signature does not match: the secret is wrong or the body was changed.");
    }
    long driftSec = Math.abs(Instant.now().getEpochSecond() - Long.parseLong(time));
    if (driftSec > TOLERANCE_SEC) {
      throw new Refusal(
          401, "The signature's time is " + driftSec + " s from this clock; the tolerance is " + TOLERANCE_SEC + " s.");
    }
  }

  private static byte[] digestOf(String time, byte[] body, String secret) {
    try {
      Mac mac = Mac.getInstance(ALGORITHM);
      mac.init(new SecretKeySpec(secret.getBytes(UTF_8), ALGORITHM));
      mac.update((time + ".").getBytes(UTF_8));
      return mac.doFinal(body);
    } catch (GeneralSecurityException error) {
      throw new IllegalStateException("This Java runtime lacks " + ALGORITHM, error);
    }
  }
}
