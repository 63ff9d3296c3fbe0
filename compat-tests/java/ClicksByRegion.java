import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.TimeWindows;

/**
 * Counts clicks by their user's region, in windows of a second, exactly once.
 *
 * <p>Takes the bootstrap servers and a state directory. Each click gives one output, from
 * "region@window" to the count so far. Any error that Streams does not recover from ends it.
 */
public final class ClicksByRegion {
    private ClicksByRegion() {}

    public static void main(String[] args) {
        KafkaStreams streams = new KafkaStreams(topology(), settings(args[0], args[1]));
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        streams.start();
    }

    private static Topology topology() {
        StreamsBuilder builder = new StreamsBuilder();
        KTable<String, String> regions = builder.table("regions");
        KStream<String, String> clicks = builder.stream("clicks");
        clicks.selectKey((page, user) -> user)
            .join(regions, (user, region) -> region)
            .groupBy((user, region) -> region)
            .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofSeconds(1), Duration.ofHours(1)))
            .count()
            .toStream()
            .map((at, count) -> KeyValue.pair(at.key() + "@" + at.window().start(), "" + count))
            .to("counts");
        return builder.build();
    }

    private static Properties settings(String bootstrap, String stateDirectory) {
        Properties settings = new Properties();
        settings.put("application.id", "clicks-by-region");
        settings.put("bootstrap.servers", bootstrap);
        settings.put("state.dir", stateDirectory);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("replication.factor", 3);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("statestore.cache.max.bytes", 0);
        settings.put("repartition.purge.interval.ms", 1000);
        // A restart then takes over without waiting for the old session to expire.
        settings.put("consumer.group.instance.id", "only");
        return settings;
    }
}
