/* Nothing relocates the image: it may be copied anywhere, and run by many threads at once. */
ASSERT(SIZEOF(.rela.dyn) == 0, "the translator must keep no address in its initialised data")
