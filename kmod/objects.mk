# SPDX-License-Identifier: MIT OR GPL-2.0
# All of the module but hardware.o, which the tests replace.
perftally_objects := commands.o holding.o main.o owner.o reservation.o tracking.o \
	$(addprefix pmu/,bank.o events.o layout.o lists.o placement.o quirks.o registers.o tracked.o)
perftally_flags := -D'pr_fmt(format)="perftally: " format'
