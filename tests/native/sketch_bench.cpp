// Runs the probe's sketch on a made-up clock, and prints each line with its time.
// Arguments: micros() at the start, then the times at which the probe's circuit opens and closes.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

enum { LOW, HIGH, INPUT_PULLUP, OUTPUT, LED_BUILTIN = 13 };
static uint32_t start, elapsed;
static bool circuitOpen, pulledUp;

static uint32_t micros() { return start + elapsed; }
static void pinMode(int pin, int mode) { pulledUp |= pin == 2 && mode == INPUT_PULLUP; }
static int digitalRead(int pin) { return pin == 2 && pulledUp && circuitOpen ? HIGH : LOW; }
static void digitalWrite(int, int) {}
static struct {
  void begin(uint32_t) {}
  void write(const char *text) { printf("%u %s", elapsed, text); }
} Serial;

#include "../../examples/probe/probe.ino"

int main(int count, char **arguments) {
  start = strtoul(arguments[1], nullptr, 10);
  setup();
  for (int next = 2; elapsed < 300000; elapsed += 20) {
    if (next < count && elapsed >= strtoul(arguments[next], nullptr, 10)) {
      circuitOpen = !circuitOpen;
      next++;
    }
    loop();
  }
}
