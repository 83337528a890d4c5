# A Julia training loop feeds batches to a C library. Memory jumps within each epoch and drops
# after it, which hides the leak. Leaks per step: one 64 KiB native tensor that has no finalizer.
# usage: LIBTENSOR=./libtensor.so julia feed_tensors.jl leaky|fixed [EPOCHS]
const LIB = ENV["LIBTENSOR"]

mutable struct Tensor
    data::Ptr{Cvoid}
end

release(tensor) = ccall((:tensor_free, LIB), Cvoid, (Ptr{Cvoid},), tensor.data)

@noinline function activation(bytes)
    finalizer(release, Tensor(ccall((:tensor_new, LIB), Ptr{Cvoid}, (Csize_t,), bytes)))  # @activation
end

@noinline function feed(batch, leaky)
    tensor = Tensor(ccall((:tensor_new, LIB), Ptr{Cvoid}, (Csize_t,), sizeof(batch)))  # @blame
    leaky ? tensor : finalizer(release, tensor)
end

@noinline function epoch(leaky)
    kept = Tensor[]
    for _ in 1:25
        feed(rand(Float32, 128, 128), leaky)
        push!(kept, activation(4 << 20))
        sleep(0.005)
    end
    empty!(kept)
end

for _ in 1:(length(ARGS) > 1 ? parse(Int, ARGS[2]) : 20)
    epoch(ARGS[1] == "leaky")
    GC.gc()
end
