#include "libpfc_program.h"

#ifdef __OPTIMIZE__
#define PFC_PROGRAM pfc_program_optimised
#else
#define PFC_PROGRAM pfc_program_unoptimised_intel
#endif

#define NOPS(n) __asm__ __volatile__(".rept " #n "\n nop\n .endr")

void PFC_PROGRAM(const char* const events[4], struct pfc_results* results) {
  const PFC_CNT zeros[7] = {0};
  PFC_CFG configs[7] = {2, 2, 2};

  pfcPinThread(1);
  results->init = pfcInit();
  if (results->init != PFC_ERR_OK) return;
  for (int index = 0; index < 4; ++index) configs[3 + index] = pfcParseCfg(events[index]);
  results->written = pfcWrCfgs(0, 7, configs);
  pfcWrCnts(0, 7, zeros);

  PFCSTART(results->bare);
  PFCEND(results->bare);

  PFCSTART(results->empty);
  PFCEND(results->empty);
  pfcRemoveBias(results->empty, 1);

  PFCSTART(results->hundred_nops);
  NOPS(100);
  PFCEND(results->hundred_nops);
  pfcRemoveBias(results->hundred_nops, 1);

  for (int round = 0; round < 3; ++round) {
    PFCSTART(results->three_times_ten_nops);
    NOPS(10);
    PFCEND(results->three_times_ten_nops);
  }
  pfcRemoveBias(results->three_times_ten_nops, 3);
  pfcFini();
}
