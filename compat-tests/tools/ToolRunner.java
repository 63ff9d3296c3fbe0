import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's tools one after another in a single JVM, which costs far less than one for each.
 *
 * <p>A line of input is a main class, its standard input and its arguments. A line of output is the
 * exit status, standard output and standard error. Fields are in base64, separated by commas.
 */
public final class ToolRunner {
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();
    private final ByteArrayOutputStream err = new ByteArrayOutputStream();
    private final List<Runnable> shutdownHooks = new ArrayList<>();
    private String result;

    private ToolRunner() {}

    public static void main(String[] arguments) throws Exception {
        PrintStream results = System.out;
        var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = commands.readLine()) != null; ) {
            results.println(new ToolRunner().run(line.split(",", -1)));
        }
        Runtime.getRuntime().halt(0);
    }

    private String run(String[] fields) throws ReflectiveOperationException {
        System.setIn(new ByteArrayInputStream(Base64.getDecoder().decode(fields[1])));
        System.setOut(new PrintStream(out, true, StandardCharsets.UTF_8));
        System.setErr(new PrintStream(err, true, StandardCharsets.UTF_8));
        Exit.setShutdownHookAdder((name, hook) -> shutdownHooks.add(hook));
        Exit.setExitProcedure((status, message) -> {
            finish(status);
            throw new IllegalStateException("exited");
        });
        Object arguments = Arrays.stream(fields).skip(2).map(ToolRunner::decode).toArray(String[]::new);
        try {
            Class.forName(decode(fields[0])).getMethod("main", String[].class).invoke(null, arguments);
            finish(0);
        } catch (InvocationTargetException uncaught) {
            uncaught.getCause().printStackTrace();
            finish(1);
        }
        return result;
    }

    /** A tool may catch what its exit throws and go on, so only the first exit counts. */
    private void finish(int status) {
        if (result == null) {
            shutdownHooks.forEach(Runnable::run);
            Base64.Encoder base64 = Base64.getEncoder();
            result = status + "," + base64.encodeToString(out.toByteArray()) + ","
                    + base64.encodeToString(err.toByteArray());
        }
    }

    private static String decode(String field) {
        return new String(Base64.getDecoder().decode(field), StandardCharsets.UTF_8);
    }
}
