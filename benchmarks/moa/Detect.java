import moa.classifiers.core.driftdetection.ChangeDetector;
import moa.options.ClassOption;

/**
 * Reads errors from stdin as the characters 0 and 1, and prints a MOA detector's level after each: 0
 * (stable), 1 (warning) or 2 (drift). Argument: DETECTOR
 */
void main(String[] args) throws Exception {
  var detector = (ChangeDetector) ClassOption.cliStringToObject(args[0], ChangeDetector.class, null);
  detector.prepareForUse();
  var levels = new StringBuilder();
  for (byte error : System.in.readAllBytes()) {
    detector.input(error - '0');
    levels.append(detector.getChange() ? 2 : detector.getWarningZone() ? 1 : 0);
  }
  IO.print(levels);
}
