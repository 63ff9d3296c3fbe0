import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Produces with each of some settings files, and prints "ok" or the error's class for each. */
public final class Logins {
    private Logins() {}

    public static void main(String[] files) throws Exception {
        for (String file : files) {
            Properties settings = new Properties();
            try (Reader reader = Files.newBufferedReader(Path.of(file))) {
                settings.load(reader);
            }
            String tokenUrl = settings.getProperty("sasl.oauthbearer.token.endpoint.url", "");
            System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", tokenUrl);
            System.out.println(produce(settings));
        }
    }

    private static String produce(Properties settings) throws InterruptedException {
        String topic = (String) settings.remove("topic");
        int renewals = Integer.parseInt((String) settings.remove("renewals"));
        StringSerializer text = new StringSerializer();
        try (KafkaProducer<String, String> producer = new KafkaProducer<>(settings, text, text)) {
            do {
                producer.send(new ProducerRecord<>(topic, "hello")).get();
            } while (renewalsOf(producer) < renewals);
            return "ok";
        } catch (ExecutionException failure) {
            return failure.getCause().getClass().getSimpleName();
        }
    }

    private static double renewalsOf(KafkaProducer<?, ?> producer) {
        return producer.metrics().values().stream()
                .filter(it -> it.metricName().name().equals("successful-reauthentication-total"))
                .mapToDouble(it -> (Double) it.metricValue())
                .sum();
    }
}
