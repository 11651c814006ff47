import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.util.Properties;
import java.util.Scanner;
import java.util.concurrent.CountDownLatch;

/** Is told a number, has Debezium read as many records, and says when it has. It keeps none of them. */
public class ReadLog {
    public static void main(String[] arguments) throws Exception {
        var settings = new Properties();
        settings.load(new FileReader(arguments[0]));
        System.out.println("ready");
        var left = new CountDownLatch(new Scanner(System.in).nextInt());
        var engine = DebeziumEngine.create(Connect.class).using(settings)
            .using((succeeded, message, error) -> {
                if (left.getCount() > 0) {
                    System.out.println(message);
                    Runtime.getRuntime().halt(1);
                }
            })
            .notifying((records, committer) -> {
                for (var record : records) {
                    committer.markProcessed(record);
                    if (left.getCount() == 1) {
                        System.out.println("done");
                    }
                    left.countDown();
                }
                committer.markBatchFinished();
            }).build();
        new Thread(engine).start();
        left.await();
        Thread.sleep(1000); // lets it store its position
        engine.close();
        System.exit(0);
    }
}
