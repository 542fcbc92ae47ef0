"""One task per assigned partition: its processor, its assignment, its restore and the watchdog."""
