import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.testcontainers.kafka.ConfluentKafkaContainer;
import org.testcontainers.kafka.KafkaContainer;
import org.testcontainers.lifecycle.Startable;
import org.testcontainers.utility.DockerImageName;

/** Containers IMAGE MODE VALUE: produces the value, and prints what a group reads. */
public final class Containers {
    private Containers() {}

    @SuppressWarnings("deprecation")
    public static void main(String[] arguments) throws Exception {
        var image = DockerImageName.parse(arguments[0]);
        var forConfluent = image.asCompatibleSubstituteFor("confluentinc/cp-kafka");
        switch (arguments[1]) {
            case "apache" -> {
                var kafka = new KafkaContainer(image.asCompatibleSubstituteFor("apache/kafka"));
                use(kafka, kafka::getBootstrapServers, arguments[2]);
            }
            case "confluent" -> {
                var kafka = new ConfluentKafkaContainer(forConfluent);
                use(kafka, kafka::getBootstrapServers, arguments[2]);
            }
            case "zookeeper" -> {
                var kafka = new org.testcontainers.containers.KafkaContainer(forConfluent);
                use(kafka, kafka::getBootstrapServers, arguments[2]);
            }
            default -> throw new IllegalArgumentException(arguments[1]);
        }
    }

    private static void use(Startable kafka, Supplier<String> servers, String value)
            throws Exception {
        try (kafka) {
            kafka.start();
            produce(servers.get(), value);
            System.out.println(consume(servers.get()));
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
