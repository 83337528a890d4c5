// Sends a descriptor over a Unix socket.
#pragma once

#include <sys/socket.h>

#include "support.h"

struct Envelope {
  char byte;
  struct iovec data;
  struct mmsghdr batch;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static inline struct msghdr* prepare(struct Envelope* envelope) {
  memset(envelope, 0, sizeof *envelope);
  envelope->data = (struct iovec){&envelope->byte, 1};
  envelope->batch.msg_hdr = (struct msghdr){.msg_iov = &envelope->data,
                                            .msg_iovlen = 1,
                                            .msg_control = envelope->control,
                                            .msg_controllen = sizeof envelope->control};
  return &envelope->batch.msg_hdr;
}

static inline void send_descriptor(int socket, int fd) {
  struct Envelope envelope;
  struct msghdr* message = prepare(&envelope);
  struct cmsghdr* header = CMSG_FIRSTHDR(message);
  header->cmsg_len = CMSG_LEN(sizeof fd);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(header), &fd, sizeof fd);
  MUST(sendmsg(socket, message, 0) == 1);
}

static inline int enclosed_descriptor(struct Envelope* envelope) {
  int fd;
  memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&envelope->batch.msg_hdr)), sizeof fd);
  return fd;
}
