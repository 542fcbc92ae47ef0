import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import moa.classifiers.Classifier;
import moa.core.Utils;
import moa.options.ClassOption;
import moa.streams.ArffFileStream;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;

/**
 * Runs MOA learners in Kafka Streams, one set per key. Arguments: HEADER LEARNER;... KAFKA TOPIC GROUP
 *
 * <p>The configuration favours this peer: a known schema, Jackson's streaming parser with fast double
 * parsing, large fetches, and models in a HashMap that are never saved.
 */
public class StreamsMoa {
  static final JsonFactory JSON =
      JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();
  static final Map<String, Integer> columnIndexes = new HashMap<>();
  static final Map<String, Classifier[]> models = new HashMap<>();
  static InstancesHeader header;
  static Classifier[] prototypes;
  static long recordCount, correctCount;

  static void main(String[] args) throws Exception {
    header = new ArffFileStream(args[0], -1).getHeader();
    for (int column = 0; column < header.numAttributes(); column++) {
      columnIndexes.put(header.attribute(column).name(), column);
    }
    String[] specs = args[1].split(";");
    prototypes = new Classifier[specs.length];
    for (int index = 0; index < specs.length; index++) {
      prototypes[index] = (Classifier) ClassOption.cliStringToObject(specs[index], Classifier.class, null);
      prototypes[index].setModelContext(header);
      prototypes[index].prepareForUse();
    }

    Properties config = new Properties();
    config.put("bootstrap.servers", args[2]);
    config.put("application.id", args[4]);
    config.put("max.poll.records", 10_000);
    config.put("buffered.records.per.partition", 20_000);
    config.put("max.partition.fetch.bytes", 4 << 20);
    config.put("receive.buffer.bytes", -1);
    StreamsBuilder builder = new StreamsBuilder();
    builder.stream(args[3], Consumed.with(Serdes.String(), Serdes.ByteArray())).foreach(StreamsMoa::processRecord);
    new KafkaStreams(builder.build(), config).start();
    while (true) {
      Thread.sleep(500);
      IO.println("[" + recordCount + ", " + correctCount + "]");
    }
  }

  static void processRecord(String key, byte[] value) {
    Instance record = parseRecord(value);
    Classifier[] learners =
        models.computeIfAbsent(
            key, _ -> Arrays.stream(prototypes).map(Classifier::copy).toArray(Classifier[]::new));
    int prediction = -1;
    for (Classifier learner : learners) {
      prediction = Utils.maxIndex(learner.getVotesForInstance(record));
      learner.trainOnInstance(record);
    }
    recordCount++;
    correctCount += prediction == record.classValue() ? 1 : 0;
  }

  static Instance parseRecord(byte[] value) {
    double[] values = new double[header.numAttributes()];
    Arrays.fill(values, Double.NaN);
    try (JsonParser parser = JSON.createParser(value)) {
      for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
        Integer column = token.isScalarValue() ? columnIndexes.get(parser.currentName()) : null;
        if (column != null) {
          var attribute = header.attribute(column);
          values[column] = attribute.isNominal() ? attribute.indexOfValue(parser.getText()) : parser.getDoubleValue();
        }
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    Instance record = new DenseInstance(1, values);
    record.setDataset(header);
    return record;
  }
}
