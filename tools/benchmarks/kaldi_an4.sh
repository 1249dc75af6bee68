# Trains tied triphones with Kaldi's own programs, builds HCLG, scores the test set and decodes it.
# It runs in a folder that has train.scp, test.scp, train.int, words.txt, topo, sets, roots, disambig, L.txt and lm.
set -euo pipefail
for part in train test; do
  compute-mfcc-feats --dither=0 --use-energy=false scp:$part.scp ark:raw.ark
  compute-cmvn-stats ark:raw.ark ark:cmvn.ark
  apply-cmvn ark:cmvn.ark ark:raw.ark ark:- | add-deltas ark:- ark:$part.ark
done
fstcompile L.txt | fstarcsort --sort_type=olabel > L.fst
arpa2fst --disambig-symbol='#0' --read-symbol-table=words.txt lm G.fst

estimate() {
  gmm-acc-stats-ali final.mdl ark:train.ark ark:ali acc
  gmm-est --mix-up="$1" --min-gaussian-occupancy=3 final.mdl acc final.mdl
}
iterate() {
  for gaussians in "$@"; do
    gmm-align-compiled --transition-scale=1 --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40 \
      final.mdl ark:graphs ark:train.ark ark:ali
    estimate "$gaussians"
  done
}
graphs() { compile-train-graphs --read-disambig-syms=disambig tree final.mdl L.fst ark:train.int ark:graphs; }

gmm-init-mono --train-feats=ark:train.ark topo 39 final.mdl tree
graphs
align-equal-compiled ark:graphs ark:train.ark ark:ali
estimate 0
iterate 0 0 0 150 200 300 400 400

acc-tree-stats --ci-phones=1 final.mdl ark:train.ark ark:ali stats
cluster-phones stats sets questions
compile-questions topo questions questions.qst
build-tree --max-leaves=500 stats roots questions.qst topo tree
mv final.mdl mono.mdl
gmm-init-model tree stats topo final.mdl
convert-ali mono.mdl final.mdl tree ark:ali ark:converted && mv converted ali
graphs
estimate 600
iterate 1000 1500 2000 2000

compile-graph --self-loop-scale=0.1 --read-disambig-syms=disambig tree final.mdl L.fst G.fst HCLG.fst
gmm-compute-likes final.mdl ark:test.ark ark,scp:scores.ark,scores.scp
latgen-faster-mapped --acoustic-scale=0.1 final.mdl HCLG.fst ark:scores.ark ark:/dev/null ark,t:best.int
decode-faster-mapped --acoustic-scale=0.1 final.mdl HCLG.fst ark:scores.ark ark,t:faster.int
