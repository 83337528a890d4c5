# Leaks in Julia's heap and behind it, and healthy jobs that draw the same curves.
# usage: julia jobs.jl NAME [SECONDS]
const LIB = ENV["LIBTENSOR"]
const SECONDS = length(ARGS) > 1 ? parse(Int, ARGS[2]) : 5

mutable struct Meter
    history::Vector{Vector{Float64}}
end

mutable struct Tensor
    data::Ptr{Cvoid}
end
Tensor() = Tensor(ccall((:tensor_new, LIB), Ptr{Cvoid}, (Csize_t,), 64 << 10))  # @handle
release(tensor) = ccall((:tensor_free, LIB), Cvoid, (Ptr{Cvoid},), tensor.data)

module Store
const NAMES = Set{String}()
end

const RESULTS = Dict{Int,Vector{Float64}}()
const KEPT = Any[]
const SINK = Ref{Any}()
meter = Meter([])

function make_recorder()
    seen = Vector{Float64}[]
    return _ -> push!(seen, zeros(100))  # @closure
end
const record = make_recorder()

let table = Vector{Float64}[]
    global remember(_) = push!(table, zeros(100))  # @let
end

# Each step also makes garbage, so that there are collections.
function loop(step, steps_in_a_second, garbage=1000)
    start = time()
    for index in 1:SECONDS*steps_in_a_second
        garbage > 0 && (SINK[] = zeros(garbage))
        step(index)
        while time() - start < index / steps_in_a_second
            sleep(0.002)
        end
    end
end

function keep_locally()
    losses = Vector{Float64}[]
    loop(_ -> push!(losses, zeros(100)), 20_000)  # @task
    return length(losses)
end

function slide_window(_)
    push!(KEPT, zeros(100))
    length(KEPT) > 16_000 && popfirst!(KEPT)
end

const JOBS = Dict(
    "const" => () -> loop(step -> RESULTS[step] = zeros(100), 20_000),  # @const
    "global" => () -> loop(_ -> push!(meter.history, zeros(100)), 20_000),  # @global
    "strings" => () -> loop(step -> push!(Store.NAMES, "x"^800 * string(step)), 20_000),  # @strings
    "closure" => () -> loop(record, 20_000),
    "let" => () -> loop(remember, 20_000),
    "task" => () -> fetch(Threads.@spawn keep_locally()),
    "arrays" => () -> loop(_ -> push!(KEPT, ones(8192)), 200),  # @arrays
    "handle" => () -> loop(_ -> push!(KEPT, Tensor()), 200),
    "lost" => () -> loop(_ -> SINK[] = Tensor(), 200),
    "healthy_window" => () -> loop(slide_window, 20_000),
    "healthy_cache" => () -> loop(step -> RESULTS[step%16_000] = zeros(100), 20_000),
    "healthy_garbage" => () -> loop(_ -> SINK[] = ones(4096), 200, 0),
    "healthy_finalizer" => () -> loop(_ -> SINK[] = finalizer(release, Tensor()), 200, 0),
)
JOBS[ARGS[1]]()
println("done")
