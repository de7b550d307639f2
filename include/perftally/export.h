/* Marks what libperftally exports; everything else in it is hidden. */
#ifndef PERFTALLY_EXPORT_H
#define PERFTALLY_EXPORT_H

#define PERFTALLY_API __attribute__((visibility("default")))

#endif
