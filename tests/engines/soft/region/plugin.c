/* One function of NOPS nops. Builds that differ in NOPS have it at the same offset. */

void work(void* ignored) {
  (void)ignored;
  __asm__ volatile(".rept %c0; nop; .endr" : : "i"(NOPS));
}
