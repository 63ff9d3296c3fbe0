package klamm.runner;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.io.PrintStream;
import java.time.LocalTime;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;

/** Prints each result as JSON, and marks in the log where each test starts and ends. */
record Reporter(PrintStream results) implements TestExecutionListener {
    @Override
    public void executionStarted(TestIdentifier test) {
        mark(test, "STARTED");
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        report(test, "SKIPPED", reason);
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        result.getThrowable().ifPresent(Throwable::printStackTrace);
        String outcome = result.getStatus().name();
        mark(test, outcome);
        report(test, outcome, result.getThrowable().map(Throwable::toString).orElse(""));
    }

    private static void mark(TestIdentifier test, String event) {
        if (test.isTest()) {
            System.err.printf("=== %s %s %s%n", LocalTime.now(), event, test.getDisplayName());
        }
    }

    private void report(TestIdentifier test, String outcome, String detail) {
        results.println(JsonNodeFactory.instance.objectNode()
                .put("id", test.getUniqueId())
                .put("display", test.getDisplayName())
                .put("test", test.isTest())
                .put("outcome", outcome)
                .put("detail", detail));
    }
}
