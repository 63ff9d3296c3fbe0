import kafka.server.KafkaConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.storage.internals.log.LogConfig;

/** Prints each broker and topic setting of the Kafka on the class path, internal ones too. */
public class Declared {
    public static void main(String[] arguments) {
        KafkaConfig.configDef().configKeys().values().forEach(key -> print("broker", key));
        LogConfig.configKeys().values().forEach(key -> print("topic", key));
    }

    private static void print(String resource, ConfigDef.ConfigKey key) {
        String value = key.hasDefault() ? ConfigDef.convertToString(key.defaultValue, key.type) : null;
        Object[] fields = {resource, key.name, key.type, value, key.validator};
        System.out.printf("%s\t%s\t%s\t%s\t%s%n", fields);
    }
}
