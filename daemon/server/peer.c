#include "server/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rules/text.h"

ad_status peer_credentials(int socket, credentials *who, ad_error *err) {
    struct ucred peer;
    socklen_t peer_bytes = sizeof peer, group_bytes = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &group_bytes); /* gives the size */
    gid_t *groups = malloc(sizeof *groups + group_bytes);
    if (!groups) return fail_memory(err);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) != 0 ||
        getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &group_bytes) != 0) {
        const short_text cause = errno_text(errno);
        free(groups);
        return fail(err, AD_INTERNAL_ERROR, "the client's credentials could not be read: %s.",
                    cause.text);
    }
    groups[0] = peer.gid;
    *who = (credentials){peer.uid, 1 + group_bytes / sizeof *groups, groups};
    return AD_OK;
}

static void pass_credentials(int socket, int on) {
    setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

void peer_expect_child(int socket) {
    pass_credentials(socket, true);
}

/* The buffer has room for credentials alone, so any descriptors that were sent are not received. */
static pid_t first_sender(int socket) {
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct ucred sender = {0};
    const bool sent = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_PEEK)) == 1;
    const struct cmsghdr *header = sent ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_CREDENTIALS)
        memcpy(&sender, CMSG_DATA(header), sizeof sender);
    pass_credentials(socket, false);
    return sender.pid;
}

static client_identity identify(uid_t user, pid_t pid) {
    client_identity who = {user, pid};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file >= 0 ? read(file, who.process, sizeof who.process) : 0;
    if (file >= 0) close(file);
    if (length > 0) who.process[length - 1] = '\0'; /* its newline */
    text_make_printable(who.process);
    snprintf(who.label, sizeof who.label, "%s[%d] of user %u", who.process, pid, user);
    return who;
}

void peer_enrol(int socket, uid_t user, roster *all, meter *m) {
    struct ucred peer = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    const bool forked = peer.pid == getpid(); /* a socket pair's peer is its maker */
    client_identity who = identify(user, forked ? 0 : peer.pid);
    roster_add(all, m, &who);
    if (!forked) return;
    who = identify(user, first_sender(socket));
    roster_rename(all, m, &who);
}
