-- SPDX-License-Identifier: BSD-3-Clause
-- Wireshark dissector for umsg's native protocol. The layouts are in lib/native/wire.h and
-- lib/native/greeting.h.

local UDP_PORT = 21837
local TOKEN_BIT = 0x80000000
local RECORD_KINDS = 0x7fff0000
local CALL_PARTS = {"request", "reply", "probe of calls"}
local REASONS = {"CHALLENGE", "RESET", "REFUSED", "TOO_LONG", "ABORT", "ASK", "HERE", "LEAVING"}
local FLAGS = {"ack", "data", "open", "notice", "boundary", "more", "urgent"} -- from bit 0
local LAST_FLAG = {"offer", "astray"} -- by version
local HEADER_2 = 12
local BRIEF = 0x12 -- version 2, and the kind of frame that has ACK and DATA in one part
local SEALED = {[0x22] = true, [0x32] = true} -- plain or brief inside
local GREETING = 0x42
local GREETINGS = {"HELLO", "COOKIE", "WELCOME", "WRONG_KEY", "NO_KEY", "NEEDS_KEY", "NO_SESSION"}
local TAG_SIZE = 16

local umsg = Proto("umsg", "umsg native protocol")
local fields = {}

local function field(kind, name, label, ...)
    fields[name] = ProtoField[kind]("umsg." .. name, label, ...)
end

-- Declares the fields of a part, each as {name, bytes, label, base, value names}.
-- One of over 8 B is shown as bytes.
local function layout(name, label, members)
    local part = {name = name, members = members, size = 0}
    field("none", name, label)
    for _, member in ipairs(members) do
        if member[2] > 8 then
            field("bytes", name .. "." .. member[1], member[3])
        else
            field("uint" .. 8 * member[2], name .. "." .. member[1], member[3],
                  member[4] or base.DEC, member[5])
        end
        part.size = part.size + member[2]
    end
    return part
end

field("uint8", "kind", "Kind", base.DEC,
      {[0] = "plain", "brief", "sealed", "sealed and brief", "greeting"}, 0xf0)
field("uint8", "version", "Version", base.DEC, nil, 0x0f)
field("uint8", "flags", "Flags", base.HEX)
for bit, name in ipairs(FLAGS) do
    field("bool", "flags." .. name, name:upper(), 8, nil, 2 ^ (bit - 1))
end
field("bool", "flags.offer", "OFFER", 8, nil, 0x80)
field("bool", "flags.astray", "ASTRAY", 8, nil, 0x80)
field("uint16", "length", "Frame length")
field("uint32", "origin", "Origin", base.HEX)
field("uint16", "srcport", "Source port")
field("uint16", "dstport", "Destination port")
field("uint16", "port", "Source or destination port")
field("uint32", "len", "Stream bytes")
field("none", "record", "Record")
field("uint32", "record.len", "Message length", base.DEC, nil, TOKEN_BIT - 1)
field("uint32", "record.placed", "Placed length")
field("uint64", "record.token", "Token", base.HEX)
field("uint32", "record.part", "Part of a call", base.DEC, CALL_PARTS, 0xffff)
field("uint64", "record.call", "Call", base.HEX)
field("bytes", "record.bytes", "Bytes in this frame")
field("bytes", "continuation", "Bytes of an earlier record")
field("bytes", "encrypted", "Encrypted bytes")
field("bytes", "tag", "Tag")
field("uint8", "greeting", "Greeting", base.DEC, GREETINGS)
field("uint64", "ticket", "Ticket", base.HEX)
field("bytes", "gate", "Gate")

local ACK = layout("ack", "Acknowledgement", {
    {"stream", 8, "Stream", base.HEX},
    {"delivered", 8, "Delivered"},
    {"echo", 4, "Echoed stamp"},
    {"delay", 2, "Delay (units of 1,024 ns)"},
    {"grant", 2, "Grant (units of 256 B)"},
    {"marks", 1, "ECN marks"},
    {"ranges", 1, "Ranges"},
})
local RANGE = layout("range", "Range held, from the delivered byte", {
    {"start", 4, "Start"},
    {"end", 4, "End"},
})
local DATA = layout("data", "Data", {
    {"stream", 8, "Stream", base.HEX},
    {"seq", 8, "Offset"},
    {"stamp", 4, "Stamp (units of 64 ns)"},
})
-- Each member is {part, name, bytes}.
local BRIEF_MEMBERS = {
    {"ack", "stream", 8}, {"data", "stream", 8}, {"ack", "echo", 4}, {"ack", "delay", 2},
    {"ack", "grant", 2}, {"data", "stamp", 4}, {"ack", "delivered", 5}, {"data", "seq", 5},
}
local BRIEF_SIZE = 38
local OPEN = layout("open", "Opening", {
    {"cookie", 8, "Cookie", base.HEX},
    {"age", 4, "Age (us)"},
})
local NOTICE = layout("notice", "Notice", {
    {"stream", 8, "Stream", base.HEX},
    {"delivered", 8, "Delivered"},
    {"cookie", 8, "Cookie", base.HEX},
    {"echo", 4, "Echoed stamp"},
    {"memory", 4, "Memory (us)"},
    {"endpoint_age", 4, "Endpoint's age (us)"},
    {"reason", 1, "Reason", base.DEC, REASONS},
    {"reserved", 1, "Takes calls"}, -- filters for release 0.1.0 use this name
})
local SEAL = layout("seal", "Seal", {
    {"session", 4, "Receiver's session", base.HEX},
    {"number", 4, "Number"},
})
-- The bodies of greetings, by type.
local BODIES = {
    layout("hello", "Hello", {
        {"random", 4, "Random", base.HEX},
        {"session", 4, "Caller's session", base.HEX},
        {"instance", 8, "Caller's instance", base.HEX},
        {"engines", 1, "Caller's engines"},
        {"engine", 1, "Calling engine"},
        {"cookie", 8, "Cookie", base.HEX},
        {"ephemeral", 32, "Ephemeral key"},
        {"tag", TAG_SIZE, "Noise's tag"},
    }),
    layout("cookie", "Cookie", {
        {"ticket", 8, "Hello's ticket", base.HEX},
        {"cookie", 8, "Cookie", base.HEX},
    }),
    layout("welcome", "Welcome", {
        {"ticket", 8, "Hello's ticket", base.HEX},
        {"ephemeral", 32, "Ephemeral key"},
        {"party", 14, "Answerer's party, encrypted"},
        {"tag", TAG_SIZE, "Noise's tag"},
    }),
    layout("wrong_key", "Wrong key", {{"ticket", 8, "Hello's ticket", base.HEX}}),
    layout("no_key", "No key", {{"ticket", 8, "Hello's ticket", base.HEX}}),
    layout("needs_key", "Needs a key", {{"stream", 8, "Stream", base.HEX}}),
    layout("no_session", "No such session", {
        {"session", 4, "Session", base.HEX},
        {"number", 4, "Number"},
    }),
}
local LAST_WITH_GATE, LAST_WITH_TICKET = 3, 5
umsg.fields = fields

local experts = {
    short = ProtoExpert.new("umsg.short", "The frame ends inside a header",
                            expert.group.MALFORMED, expert.severity.ERROR),
    version = ProtoExpert.new("umsg.unknown_version", "Unknown version",
                              expert.group.PROTOCOL, expert.severity.WARN),
    repair = ProtoExpert.new("umsg.repair", "A repair, or a frame that was overtaken",
                             expert.group.SEQUENCE, expert.severity.NOTE),
}
umsg.experts = experts

-- What the first pass over the capture has learnt, by stream id and by a frame's place.
local streams, frames

function umsg.init()
    streams, frames = {}, {}
end

-- Returns the next `size` bytes, or nil from the first time that there are too few.
local function take(frame, size)
    if frame.short or frame.at + size > frame.tvb:len() then
        frame.short = true
        return nil
    end
    frame.at = frame.at + size
    return frame.tvb(frame.at - size, size)
end

-- Adds a part to the tree, and returns its members' bytes by name.
local function take_part(frame, part)
    local bytes = take(frame, part.size)
    if not bytes then
        return nil
    end
    local tree, values, at = frame.tree:add(fields[part.name], bytes), {}, 0
    for _, member in ipairs(part.members) do
        values[member[1]] = bytes(at, member[2])
        tree:add(fields[part.name .. "." .. member[1]], values[member[1]])
        at = at + member[2]
    end
    return values
end

local function say(frame, format, ...)
    frame.pinfo.cols.info:append(" " .. format:format(...))
end

local function say_ack(frame, ack)
    say(frame, "Delivered=%s Grant=%d", tostring(ack.delivered:uint64()), 256 * ack.grant:uint())
end

-- Shows the two parts that it stands for, and returns the members of DATA.
local function take_brief(frame)
    local bytes = take(frame, BRIEF_SIZE)
    if not bytes then
        return nil
    end
    local trees = {ack = frame.tree:add(fields.ack, bytes),
                   data = frame.tree:add(fields.data, bytes)}
    local values, at = {ack = {}, data = {}}, 0
    for _, member in ipairs(BRIEF_MEMBERS) do
        local part, name, size = member[1], member[2], member[3]
        values[part][name] = bytes(at, size)
        trees[part]:add(fields[part .. "." .. name], bytes(at, size))
        at = at + size
    end
    say_ack(frame, values.ack)
    return values.data
end

local function take_ack(frame)
    local ack = take_part(frame, ACK)
    if not ack then
        return
    end
    say_ack(frame, ack)
    for _ = 1, ack.ranges:uint() do
        take_part(frame, RANGE)
    end
end

-- Returns where the record ends in the frame, or would if the frame were long enough.
local function take_record(frame)
    local start, word = frame.at, take(frame, 4)
    local token = word and word:uint() >= TOKEN_BIT and take(frame, 12)
    local part = word and CALL_PARTS[word:uint() - RECORD_KINDS]
    local call = part and take(frame, 12)
    if frame.short then
        return nil
    end
    local len = call and call(0, 4) or word
    local size = len:uint() % TOKEN_BIT + (token and token(0, 4):uint() or 0)
    local finish = frame.at + size
    local here = math.min(size, frame.tvb:len() - frame.at)
    local tree = frame.tree:add(fields.record, frame.tvb(start, frame.at - start + here))
    tree:add(fields["record.len"], len)
    if call then
        tree:add(fields["record.part"], word)
        tree:add(fields["record.call"], call(4, 8))
        say(frame, "[%s]", part)
    end
    if token then
        tree:add(fields["record.placed"], token(0, 4))
        tree:add(fields["record.token"], token(4, 8))
    end
    if here > 0 then
        tree:add(fields["record.bytes"], take(frame, here))
    end
    return finish
end

-- Works out, once, whether a frame goes back in its stream, and where its first record starts.
local function analyse(frame, stream, seq, len)
    if frame.pinfo.in_error_pkt then
        return {skip = len}
    end
    local key = frame.pinfo.number .. ":" .. frame.offset
    if not frames[key] then
        frames[key] = {
            repair = seq < stream.highest,
            skip = stream.next_record >= seq and stream.next_record - seq or len,
        }
        stream.highest = math.max(stream.highest, seq + len)
    end
    return frames[key]
end

local function take_stream_bytes(frame, data, boundary)
    local id, seq = tostring(data.stream:uint64()), data.seq:uint64():tonumber()
    local start, len = frame.at, frame.tvb:reported_len() - frame.at
    -- Where a snap length cuts a frame, the frames that follow it are in the reported length.
    if frame.length and frame.length >= start then
        len = math.min(len, frame.length - start)
    end
    frame.tree:add(fields.len, len):set_generated()
    say(frame, "Seq=%s Len=%d", tostring(data.seq:uint64()), len)
    if len == 0 then
        return say(frame, "[probe]")
    end

    streams[id] = streams[id] or {highest = 0, next_record = 0}
    local stream = streams[id]
    local analysis = analyse(frame, stream, seq, len)
    local skip = boundary and 0 or math.min(analysis.skip, frame.tvb:len() - start)
    if analysis.repair then
        frame.tree:add_proto_expert_info(experts.repair)
        say(frame, "[repair]")
    end
    if skip > 0 then
        frame.tree:add(fields.continuation, take(frame, skip))
    end
    while frame.at < frame.tvb:len() and not frame.short do
        stream.next_record = math.max(stream.next_record, seq + (take_record(frame) or 0) - start)
    end
end

-- Returns the flags by name, and those that are set in words.
local function take_flags(frame, byte, version)
    local tree, flags, names = frame.tree:add(fields.flags, byte), {}, {}
    for bit = 1, 8 do
        local name = FLAGS[bit] or LAST_FLAG[version]
        tree:add(fields["flags." .. name], byte)
        flags[name] = byte:bitfield(8 - bit) == 1
        names[#names + 1] = flags[name] and name:upper() or nil
    end
    return flags, "[" .. table.concat(names, ", ") .. "]"
end

-- Returns the flags by name, or nil if the rest cannot be read.
local function take_common(frame)
    local common, tree = take(frame, 4), frame.tree
    if not common then
        return nil
    end
    local first = common(0, 1):uint()
    frame.brief, frame.sealed = first == BRIEF, SEALED[first]
    frame.greeting = first == GREETING and common(1, 1):uint()
    local version = (frame.brief or frame.sealed or frame.greeting) and 2 or first
    tree:add(fields.kind, common(0, 1))
    tree:add(fields.version, common(0, 1))
    if not LAST_FLAG[version] then
        tree:add_proto_expert_info(experts.version)
        return nil
    end
    local flags, words
    if frame.greeting then
        tree:add(fields.greeting, common(1, 1))
        flags, words = {}, GREETINGS[frame.greeting] or "unknown greeting"
    else
        flags, words = take_flags(frame, common(1, 1), version)
    end
    tree:add(fields.dstport, common(2, 2))
    local source = frame.pinfo.src_port
    if version == 1 then
        tree:add(fields.srcport, source):set_generated()
    else
        local extension = take(frame, HEADER_2 - 4)
        if not extension then
            return nil
        end
        source = extension(0, 2):uint()
        tree:add(fields.srcport, extension(0, 2))
        frame.length = extension(2, 2):uint()
        tree:add(fields.length, extension(2, 2))
        tree:add(fields.origin, extension(4, 4))
    end
    tree:add(fields.port, source):set_hidden()
    tree:add(fields.port, common(2, 2)):set_hidden()
    local summary = ("%d > %d %s"):format(source, common(2, 2):uint(), words)
    if frame.offset == 0 then
        frame.pinfo.cols.info = summary
    else
        say(frame, "| %s", summary)
    end
    return flags
end

local function take_field(frame, name, size)
    local bytes = take(frame, size)
    return bytes and frame.tree:add(fields[name], bytes)
end

local function take_sealed(frame)
    local seal = take_part(frame, SEAL)
    if not seal then
        return
    end
    say(frame, "Sealed Session=%s Number=%d", seal.session:bytes():tohex(true), seal.number:uint())
    local size = frame.length - frame.at - TAG_SIZE
    local here = math.min(size, frame.tvb:len() - frame.at)
    frame.short = size < 0
    if here > 0 then
        take_field(frame, "encrypted", here)
    end
    take_field(frame, "tag", TAG_SIZE)
end

local function take_greeting(frame)
    local body = BODIES[frame.greeting]
    if not body then
        return
    end
    if frame.greeting <= LAST_WITH_TICKET and frame.at + 8 <= frame.tvb:len() then
        local ticket = frame.tvb(frame.at, 8)
        frame.tree:add(fields.ticket, ticket):set_generated()
        say(frame, "Ticket=%s", ticket:bytes():tohex(true))
    end
    take_part(frame, body)
    if frame.greeting <= LAST_WITH_GATE then
        take_field(frame, "gate", 8)
    end
end

local function take_parts(frame, flags)
    if frame.sealed then
        return take_sealed(frame)
    elseif frame.greeting then
        return take_greeting(frame)
    end
    if flags.notice then
        local notice = take_part(frame, NOTICE)
        return notice and say(frame, "%s", REASONS[notice.reason:uint()] or "unknown reason")
    end
    if flags.ack and not frame.brief then
        take_ack(frame)
    end
    local data = frame.brief and take_brief(frame) or flags.data and take_part(frame, DATA)
    if flags.open then
        take_part(frame, OPEN)
    end
    if data and not frame.short then
        take_stream_bytes(frame, data, flags.boundary)
    end
end

local function take_frame(tvb, pinfo, root, offset, missing)
    local frame = {tvb = tvb, pinfo = pinfo, tree = root:add(umsg, tvb()), at = 0, offset = offset}
    local flags = take_common(frame)
    if flags then
        take_parts(frame, flags)
    end
    -- A snap length or an ICMP quote may cut a good frame.
    if (frame.short or missing) and tvb:len() == tvb:reported_len() and not pinfo.in_error_pkt then
        frame.tree:add_proto_expert_info(experts.short)
    end
end

-- Only version 2 answers from the protocol's port.
local function is_ours(pinfo, tvb)
    return pinfo.dst_port == UDP_PORT or
        pinfo.src_port == UDP_PORT and tvb:len() > 0 and tvb(0, 1):uint() % 16 == 2
end

function umsg.dissector(tvb, pinfo, root)
    if not is_ours(pinfo, tvb) then
        return 0
    end
    pinfo.cols.protocol = "UMSG"
    local offset = 0
    repeat
        local rest = offset == 0 and tvb or tvb(offset):tvb()
        local len = rest:len() >= HEADER_2 and rest(0, 1):uint() % 16 == 2 and rest(6, 2):uint()
        local followed = len and len >= HEADER_2 and len < rest:len()
        take_frame(followed and rest(0, len):tvb() or rest, pinfo, root, offset,
                   len and (len < HEADER_2 or len > rest:reported_len()))
        offset = offset + (len or 0)
    until not followed
    return tvb:len()
end

DissectorTable.get("udp.port"):add(UDP_PORT, umsg)

-- Wireshark tries the lower UDP port first, and an endpoint's may be known for something else.
-- Such a frame is dissected again, and the rest of its conversation is claimed.
local reclaim = Proto("umsg_reclaim", "umsg frames from other protocols' ports")
local udp_payload, dissected = Field.new("udp.payload"), Field.new("umsg.version")

function reclaim.dissector(_, pinfo, root)
    if (pinfo.dst_port == UDP_PORT or pinfo.src_port == UDP_PORT) and not dissected() and
        udp_payload() and is_ours(pinfo, udp_payload().range:tvb()) then
        pinfo.conversation = umsg
        umsg.dissector:call(udp_payload().range:tvb(), pinfo, root)
    end
end

register_postdissector(reclaim)
