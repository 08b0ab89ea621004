/* The maps that time storage requests. Sessions that carry no storage have no entry in any of them. */
#pragma once

#include <rocetop/key.h>

enum storage_protocol { STORAGE_NVME, STORAGE_NFS, STORAGE_ISER };
enum storage_operation { STORAGE_READ, STORAGE_WRITE, STORAGE_OTHER, STORAGE_UNKNOWN };

enum storage_traits {
    STORAGE_DISTINCTIVE = 1 << 0, /* enough to recognise its session by */
    STORAGE_FETCHED = 1 << 1,     /* the server will fetch data by RDMA Read */
    STORAGE_PROMPT = 1 << 2,      /* a sound server completes it within seconds */
    STORAGE_BYTES_HIDDEN = 1 << 3,
    STORAGE_STATUS_HIDDEN = 1 << 4,
};

/* All that is kept of a command and its completion. */
struct storage_message {
    __u32 id;
    __u32 bytes;
    __u32 buffer; /* with STORAGE_FETCHED: what buffer_tag() makes of the place of its data */
    __u32 status; /* 0 unless it failed */
    __u8 protocol;
    __u8 operation;
    __u8 traits;
    __u8 dialect; /* what the protocol's parser needs to know in order to read the completion */
};

/* A status of NFS that is one of these plus a code comes from a layer beneath it. */
enum { STATUS_RPC_DENIED = 1 << 16, STATUS_RPC_FAILED = 2 << 16, STATUS_RPC_RDMA_ERROR = 3 << 16 };

enum { STORAGE_REQUESTS = 1 << 17, STORAGE_QUEUES = 1 << 15, STORAGE_TALLIES = 1 << 14 };

struct request_key {
    __u64 serial; /* of the client's flow */
    __u32 id;
    __u32 is_buffer; /* then `id` is a buffer's tag, and the entry only leads to the request with its message's id */
};

enum request_stage { STAGE_SENT, STAGE_DELIVERED, STAGE_FETCHING, STAGE_FETCHED };

/* All times are those of the observation point. */
struct open_request {
    __u64 started;
    __u64 delivered; /* the earliest that the completion could have passed, had the server taken no time */
    __u64 server_ns; /* before it fetched the data */
    __u32 slot;      /* of the client's flow */
    __u32 psn;
    struct storage_message message;
    __u32 stage;
};

enum { AWAITED = 64 };

/* Packets whose transport answer is still to come, oldest first. One direction adds them, and the other takes them. */
struct awaited {
    __u32 added;
    __u32 taken;
    struct {
        __u32 psn;
        __u32 id;
    } packets[AWAITED];
};

/* A queue holds so many open requests itself. Any more are in a map that all queues share. */
enum { HELD_REQUESTS = 32 };

/* One queue pair of a storage client. */
struct storage_queue {
    __u64 serial;      /* of the client's flow */
    __u64 round_trip;  /* the latest from a command to its ACK; 0 if there was none */
    __u64 busy_since;  /* the start of the server's latest unbroken run of packets */
    __u64 busy_until;  /* a packet before then continues that run; all ones while a completion must follow */
    __u64 reply_began; /* the first packet of the data that precedes the next completion */
    __u64 pace;        /* the time for each packet of the last such data; 0 if there was none */
    __u64 fetch_ended;
    __u64 last_doubt; /* when there was last a sign that completions pass unseen */
    __u32 reply_psn;
    __u32 signs;    /* of trouble on the path, as they were counted when that data began */
    __u32 gaps;     /* the low bits of the server's psn_gaps */
    __u32 fetching; /* the request that the latest RDMA Read was for */
    __u32 protocol;
    __u32 held;                /* a bit for each of `requests` that is open */
    __u64 shared;              /* at least as many as it has in the shared map */
    __u64 keys[HELD_REQUESTS]; /* is_buffer << 32 | id */
    struct open_request requests[HELD_REQUESTS];
    struct awaited commands;
    struct awaited fetches;
};

enum storage_time { TIME_LATENCY, TIME_NETWORK, TIME_SERVER, STORAGE_TIMES };

/* Each octave from 1,024 ns to 69 s has eight buckets of equal width. The first and the last hold all beyond too. */
enum { FIRST_DURATION_OCTAVE = 10, DURATION_STEP_BITS = 3, DURATION_BUCKETS = 26 << DURATION_STEP_BITS };

/* Completed requests. The key runs from client to server, with the protocol for dst_qp and the operation for src_qp. */
struct storage_tally {
    __u64 requests;
    __u64 bytes;
    __u64 sum_ns[STORAGE_TIMES];
    __u64 last_seen; /* in nanoseconds */
    __u64 errors;
    __u64 bytes_hidden; /* requests */
    __u64 status_hidden;
    __u32 status;                                   /* of the latest error */
    __u32 buckets[STORAGE_TIMES][DURATION_BUCKETS]; /* they wrap: readers subtract */
    __u32 padding;
};

struct storage_counts {
    __u64 queues;  /* that were ever recognised */
    __u64 no_room; /* requests that were not counted, since a map was full */
    __u64 cut_off; /* Sends that may be commands, of which the frame held too little to tell */
};
