import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs Kafka's own producer and consumer for the tests, as support/drivers.py describes. */
public final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, String> ASSIGNORS = Map.of(
            "range", "RangeAssignor",
            "roundrobin", "RoundRobinAssignor",
            "sticky", "StickyAssignor",
            "cooperative-sticky", "CooperativeStickyAssignor");

    public record Sample(int partition, String key, String value, List<List<String>> headers, long timestamp) {}

    private Driver() {}

    public static void main(String[] args) throws Exception {
        JsonNode options = JSON.readTree(args[1]);
        Map<String, Object> config = new HashMap<>();
        config.put("bootstrap.servers", JSON.convertValue(options.get("bootstrap"), List.class));
        if (args[0].equals("produce")) {
            produce(options, config);
        } else {
            consume(options, config);
        }
    }

    private static void produce(JsonNode options, Map<String, Object> config) throws Exception {
        if (options.has("codec")) {
            config.put("compression.type", options.get("codec").asText());
        }
        String topic = options.get("topic").asText();
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            List<Future<?>> acknowledgements = new ArrayList<>();
            for (Sample sample : JSON.readValue(System.in, Sample[].class)) {
                var record = new ProducerRecord<>(topic, sample.partition, sample.timestamp, sample.key, sample.value);
                sample.headers.forEach(h -> record.headers().add(h.get(0), h.get(1).getBytes(StandardCharsets.UTF_8)));
                acknowledgements.add(producer.send(record));
            }
            for (Future<?> acknowledgement : acknowledgements) {
                acknowledgement.get();
            }
        }
    }

    private static void consume(JsonNode options, Map<String, Object> config) {
        configureMember(options, config);
        FutureTask<Integer> inputEnded = new FutureTask<>(System.in::read);
        Thread reader = new Thread(inputEnded);
        reader.setDaemon(true);
        reader.start();
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(options.get("topic").asText()), new Reporter());
            while (!inputEnded.isDone()) {
                consumer.poll(Duration.ofMillis(200)).forEach(Driver::report);
            }
        }
    }

    private static void configureMember(JsonNode options, Map<String, Object> config) {
        config.put("group.id", options.get("group").asText());
        config.put("auto.offset.reset", "earliest");
        if (options.has("session_ms")) {
            config.put("session.timeout.ms", options.get("session_ms").asInt());
            config.put("heartbeat.interval.ms", 500);
            config.put("metadata.max.age.ms", 1000);
        }
        if (options.has("assignor")) {
            String assignor = ASSIGNORS.get(options.get("assignor").asText());
            config.put("partition.assignment.strategy", "org.apache.kafka.clients.consumer." + assignor);
        }
        if (options.has("protocol")) {
            config.put("group.protocol", options.get("protocol").asText());
            config.put("metadata.max.age.ms", 1000);
        }
        if (options.has("instance")) {
            config.put("group.instance.id", options.get("instance").asText());
        }
    }

    private static void report(ConsumerRecord<String, String> record) {
        List<List<String>> headers = new ArrayList<>();
        record.headers().forEach(h -> headers.add(List.of(h.key(), new String(h.value(), StandardCharsets.UTF_8))));
        emit("record", new Sample(record.partition(), record.key(), record.value(), headers, record.timestamp()));
    }

    private static void emit(String event, Object detail) {
        try {
            System.out.write(JSON.writeValueAsBytes(Map.of(event, detail)));
            System.out.println();
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    private static final class Reporter implements ConsumerRebalanceListener {
        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            emit("assigned", partitions.stream().map(TopicPartition::partition).toList());
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            emit("revoked", partitions.stream().map(TopicPartition::partition).toList());
        }
    }
}
