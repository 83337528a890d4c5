# Leaks from each kind of Julia frame, then answers each line of stdin until it ends.
using Mmap

const LIB = ENV["LIBTENSOR"]
const kept = Any[]

@inline inlined() = ccall(:malloc, Ptr{Cvoid}, (Csize_t,), 10008)  # @inlined

@noinline function leak()
    push!(kept, inlined())  # @caller
    push!(kept, ccall((:tensor_new, LIB), Ptr{Cvoid}, (Csize_t,), 10016))  # @library
    push!(kept, Vector{UInt8}(undef, 8 << 20))  # @array
    push!(kept, Mmap.mmap("data.bin", Vector{UInt8}, 8192))  # @mapped
    nothing
end

@noinline function in_task()
    push!(kept, ccall(:malloc, Ptr{Cvoid}, (Csize_t,), 10024))  # @task
    nothing
end

write("data.bin", zeros(UInt8, 8192))
for _ in 1:5
    leak()
end
wait(@async in_task())
Libc.malloc(10032)  # @top_level
for line in eachline(stdin)
    println(line)
    flush(stdout)
end
