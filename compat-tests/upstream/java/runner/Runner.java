package klamm.runner;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * Runs JUnit classes one after another, which saves warming up a JVM for each.
 *
 * <p>Each line of standard input names a class. Standard output gets a line of JSON for each
 * result, and an empty line when that class is done.
 */
public final class Runner {
    private Runner() {}

    public static void main(String[] args) throws IOException {
        ProcessHandle.current().parent().orElseThrow().onExit().thenRun(Runner::halt);
        PrintStream results = System.out;
        System.setOut(System.err);
        Launcher launcher = LauncherFactory.create();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String name = input.readLine(); name != null; name = input.readLine()) {
            var request = LauncherDiscoveryRequestBuilder.request()
                    .selectors(DiscoverySelectors.selectClass(name))
                    .build();
            launcher.execute(request, new Reporter(results));
            killBrokers();
            results.println();
        }
        halt();
    }

    /** Those that a failed test has left running. */
    private static void killBrokers() {
        ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly);
    }

    /** Does not wait for the threads that failed tests leave behind. */
    private static void halt() {
        killBrokers();
        Runtime.getRuntime().halt(0);
    }
}
