import com.yahoo.labs.samoa.instances.Instance;
import java.lang.management.ManagementFactory;
import moa.classifiers.Classifier;
import moa.core.Utils;
import moa.options.ClassOption;
import moa.streams.ArffFileStream;

/**
 * Evaluates a MOA learner prequentially on ARFF files loaded into memory. Prints one JSON line per file.
 *
 * <p>Arguments: LEARNER DELAYS FILE... With a delay of d, a label is learned after d more predictions.
 * Training is the same at every delay, so one pass scores all delays.
 */
void main(String[] args) throws Exception {
  int[] delays = Arrays.stream(args[1].split(",")).mapToInt(Integer::parseInt).toArray();
  for (String file : Arrays.copyOfRange(args, 2, args.length)) {
    evaluateLearner(args[0], delays, new ArffFileStream(file, -1));
  }
}

void evaluateLearner(String spec, int[] delays, ArffFileStream stream) throws Exception {
  var records = new ArrayList<Instance>();
  while (stream.hasMoreInstances()) {
    records.add(stream.nextInstance().getData());
  }
  var learner = (Classifier) ClassOption.cliStringToObject(spec, Classifier.class, null);
  learner.setModelContext(stream.getHeader());
  learner.prepareForUse();

  double[] correctCounts = new double[delays.length];
  int maxDelay = Arrays.stream(delays).max().getAsInt();
  long startCpuTime = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
  long startTime = System.nanoTime();
  for (int trainIndex = -maxDelay; trainIndex < records.size(); trainIndex++) {
    for (int delayIndex = 0; delayIndex < delays.length; delayIndex++) {
      int predictIndex = trainIndex + delays[delayIndex];
      if (predictIndex >= 0 && predictIndex < records.size()) {
        Instance record = records.get(predictIndex);
        int prediction = Utils.maxIndex(learner.getVotesForInstance(record));
        correctCounts[delayIndex] += prediction == record.classValue() ? 1 : 0;
      }
    }
    if (trainIndex >= 0) {
      learner.trainOnInstance(records.get(trainIndex));
    }
  }
  double seconds = (System.nanoTime() - startTime) / 1e9;
  double cpuSeconds = (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - startCpuTime) / 1e9;
  double[] accuracies = Arrays.stream(correctCounts).map(count -> count / records.size()).toArray();
  IO.println(
      """
      {"record_count": %s, "accuracy": %s, "seconds": %s, "cpu_seconds": %s}"""
          .formatted(records.size(), Arrays.toString(accuracies), seconds, cpuSeconds));
}
