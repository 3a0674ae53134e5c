import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/** Runs its arguments as Flink SQL in this process, and prints the last one's changelog. */
public class FlinkQuery {
    public static void main(String[] statements) throws Exception {
        Configuration settings = new Configuration();
        for (String name : new String[] {"rest.address", "rest.bind-address",
                "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"}) {
            settings.setString(name, "127.0.0.1");
        }
        settings.setString("parallelism.default", "1");
        settings.setString("table.local-time-zone", "UTC");
        TableEnvironment flink = TableEnvironment.create(
                EnvironmentSettings.newInstance().withConfiguration(settings).build());

        for (int i = 0; i < statements.length - 1; i++) {
            flink.executeSql(statements[i]);
        }
        try (CloseableIterator<Row> rows =
                flink.executeSql(statements[statements.length - 1]).collect()) {
            rows.forEachRemaining(System.out::println);
        }
    }
}
