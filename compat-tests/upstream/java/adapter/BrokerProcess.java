package klamm.adapter;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.utils.Utils;

/** One Klamm process, which keeps its port and its data when it is started again. */
public final class BrokerProcess {
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    final int id;
    final Questions questions;
    private final File settingsFile;
    private final Properties settings = new Properties();
    private volatile Process process;

    public BrokerProcess(int id, File directory, Map<String, String> settings) {
        this.id = id;
        this.settingsFile = new File(directory, "broker-" + id + ".properties");
        this.settings.putAll(settings);
        boolean sasl = settings.get("listener.security.protocol.map").contains("SASL");
        this.questions = new Questions(id, port(), sasl);
    }

    public int port() {
        return Utils.getPort(settings.getProperty("listeners"));
    }

    List<String> logDirs() {
        return List.of(settings.getProperty("log.dirs").split(","));
    }

    boolean isRunning() {
        return process != null && process.isAlive();
    }

    /** Starts the process, unless it is running. It logs to this JVM's standard error. */
    public synchronized void launch() throws IOException {
        if (isRunning()) {
            return;
        }
        try (var file = new FileOutputStream(settingsFile)) {
            settings.store(file, null);
        }
        String binary = System.getProperty("klamm.binary");
        process = new ProcessBuilder(binary, "serve", settingsFile.getPath())
                .redirectOutput(ProcessBuilder.Redirect.appendTo(new File("/dev/stderr")))
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
    }

    /** Waits until this broker's Metadata lists {@code other}. */
    public void awaitListing(BrokerProcess other) {
        Instant deadline = Instant.now().plus(PATIENCE);
        while (!lists(other)) {
            checkRunning();
            other.checkRunning();
            if (Instant.now().isAfter(deadline)) {
                throw new IllegalStateException("Broker " + id + " does not list " + other.id);
            }
            Utils.sleep(20);
        }
    }

    /** A clean stop. */
    synchronized void shutdown() {
        if (isRunning()) {
            process.destroy();
            int status = awaitExit();
            if (status != 0) {
                throw new IllegalStateException("Broker " + id + " stopped with status " + status);
            }
        }
    }

    public void kill() {
        if (isRunning()) {
            process.destroyForcibly();
            awaitExit();
        }
    }

    // Not onExit(), whose threads would fail the suites' check for leaked threads.
    private int awaitExit() {
        while (process.isAlive()) {
            Utils.sleep(5);
        }
        return process.exitValue();
    }

    private boolean lists(BrokerProcess other) {
        try {
            return questions.brokerIds().contains(other.id);
        } catch (UncheckedIOException notListening) {
            return false;
        }
    }

    private void checkRunning() {
        if (!isRunning()) {
            throw new IllegalStateException("Broker " + id + " is not running: see its log");
        }
    }
}
