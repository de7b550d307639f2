# SPDX-License-Identifier: MIT OR GPL-2.0
# make [example|clean] [KDIR=the kernel's headers]. See docs/reference/module.md.
KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules example clean
modules clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@

example: modules
	$(MAKE) -C $(KDIR) M=$(CURDIR)/example KBUILD_EXTRA_SYMBOLS=$(CURDIR)/Module.symvers modules
