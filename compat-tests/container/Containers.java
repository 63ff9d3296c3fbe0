import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.testcontainers.kafka.KafkaContainer;
import org.testcontainers.utility.DockerImageName;

/** Starts the image with Testcontainers' Kafka module, and prints what a group reads from it. */
public final class Containers {
    private Containers() {}

    public static void main(String[] arguments) throws Exception {
        var image = DockerImageName.parse("klamm").asCompatibleSubstituteFor("apache/kafka");
        try (var kafka = new KafkaContainer(image)) {
            kafka.start();
            produce(kafka.getBootstrapServers(), arguments[0]);
            System.out.println(consume(kafka.getBootstrapServers()));
        }
    }

    private static void produce(String servers, String value) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", servers);
        var text = new StringSerializer();
        try (var producer = new KafkaProducer<>(settings, text, text)) {
            producer.send(new ProducerRecord<>("events", value)).get();
        }
    }

    private static String consume(String servers) {
        Map<String, Object> settings =
                Map.of("bootstrap.servers", servers, "group.id", "g", "auto.offset.reset", "earliest");
        var text = new StringDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, text, text)) {
            consumer.subscribe(List.of("events"));
            return consumer.poll(Duration.ofMinutes(2)).iterator().next().value();
        }
    }
}
