// Preloaded into mpirun, which has no flag that keeps it from listening on every interface.

#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, const struct sockaddr* addr, socklen_t len) {
  if (addr->sa_family != AF_INET) return (int)syscall(SYS_bind, fd, addr, len);
  struct sockaddr_in local = *(const struct sockaddr_in*)addr;
  local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return (int)syscall(SYS_bind, fd, &local, sizeof local);
}
