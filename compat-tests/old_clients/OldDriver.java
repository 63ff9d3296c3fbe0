import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs Kafka's old Java clients for the tests, as support/old_clients.py describes. */
public final class OldDriver {
    private OldDriver() {}

    public static void main(String[] arguments) throws Exception {
        var settings = new Properties();
        settings.put("bootstrap.servers", arguments[1]);
        if (arguments[0].equals("produce")) {
            settings.put("compression.type", arguments[3]);
            produce(settings, arguments[2]);
        } else {
            settings.put("group.id", arguments[3]);
            settings.put("auto.offset.reset", "earliest");
            consume(settings, arguments[2], Integer.parseInt(arguments[4]));
        }
    }

    private static void produce(Properties settings, String topic) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in)).lines();
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            for (Future<?> sent : lines.map(line -> producer.send(new ProducerRecord<>(topic, line, line))).toList()) {
                sent.get();
            }
        }
    }

    private static void consume(Properties settings, String topic, int count) {
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            for (int left = count; left > 0; ) {
                for (var record : consumer.poll(1000)) {
                    System.out.println(record.key() + " " + record.value());
                    left--;
                }
            }
        }
    }
}
